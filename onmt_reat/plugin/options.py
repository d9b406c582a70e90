"""Narrows OpenNMT's parsers to what REAT honours, so that no option is silently ignored."""

import logging
from argparse import SUPPRESS, Action, Namespace
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NoReturn

from onmt.utils.logging import init_logger
from onmt.utils.parse import ArgumentParser

from onmt_reat.errors import ReatError
from onmt_reat.plugin.recipes import Given

_ALWAYS = ("help", "config", "log_file", "log_file_level")


class Options:
    """One of OpenNMT's parsers, with the options that apply to REAT."""

    def __init__(self, parser: ArgumentParser, honoured: Collection[str]) -> None:
        self._parser = parser
        self._group = parser.add_argument_group("REAT")
        self._honoured = {*_ALWAYS, *honoured}
        parser.error = _refuse

    def _actions(self, name: str) -> list[Action]:
        return [action for action in self._parser._actions if action.dest == name]

    def add(self, name: str, **details: Any) -> None:
        self._group.add(f"--{name}", f"-{name}", **details)
        self._honoured.add(name)

    def adjust(self, name: str, **details: Any) -> None:
        """Give a stock option another default, type or set of choices."""
        self._honoured.add(name)
        for action in self._actions(name):
            vars(action).update(details)

    def fix(self, values: Mapping[str, object]) -> None:
        """Accept these options, but only with the value that describes REAT."""
        for name, value in values.items():
            self.adjust(name, default=value, choices=[value])

    def bound(self, parse: Callable[[str], Any], *names: str) -> None:
        for name in names:
            self.adjust(name, type=parse)

    def parse(self, argv: Sequence[str], given: Given) -> Namespace:
        spellings: dict[str, str] = {}
        for action in self._parser._actions:
            spellings |= {option.lstrip("-"): action.dest for option in action.option_strings}
            if action.dest not in self._honoured:
                action.required, action.help = False, SUPPRESS
        for name in given:
            if name not in spellings:
                usable = [option for option, dest in spellings.items() if dest in self._honoured]
                hint = "".join(
                    f"; did you mean -{near}?" for near in get_close_matches(name, usable, 1)
                )
                raise ReatError(f"unknown option -{name}{hint}")
            if spellings[name] not in self._honoured:
                raise ReatError(f"-{name} does not apply to a REAT model")
        return self._parser.parse_args(argv)


def _refuse(message: str) -> NoReturn:
    raise ReatError(" ".join(message.split()))


def start_logging(opt: Namespace, quiet: bool = False) -> None:
    """Send the plugin's log wherever OpenNMT's goes."""
    level = logging.ERROR if quiet else logging.INFO
    stock = init_logger(None if quiet else opt.log_file, int(opt.log_file_level), log_level=level)
    ours = logging.getLogger("onmt_reat")
    ours.handlers = stock.handlers
    ours.setLevel(level)
