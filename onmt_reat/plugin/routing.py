"""Sends a command line that asks for REAT to the plugin, and any other to OpenNMT, untouched."""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from onmt_reat.engines import check_engines
from onmt_reat.errors import ReatError, reported_in_one_line
from onmt_reat.hook import share_the_machine
from onmt_reat.models.architecture import MODEL_TYPES
from onmt_reat.plugin.recipes import Given, read_config


def route(asks_for_reat: Callable[[Given], bool], handler: str, script: ModuleType) -> None:
    """Replace the `main` of one of OpenNMT's scripts. This is the plugin's only patch."""
    stock_main = script.main

    def main() -> None:
        given = given_options(sys.argv[1:])
        with reported_in_one_line():
            if asks_for_reat(given):
                check_engines()
                share_the_machine()
                warnings.filterwarnings("ignore", "Using length penalty with alpha==0")
                return import_module(handler).main(script._get_parser(), sys.argv[1:], given)
            if not find_spec("pyonmttok"):
                _refuse_stock_run(script, given)
        return stock_main()

    script.main = main  # type: ignore[attr-defined]


def _refuse_stock_run(script: ModuleType, given: Given) -> NoReturn:
    if given.keys() & {"h", "help"}:
        script._get_parser().parse_args()
    for path in map(Path, given.get("config", []) + given.get("model", [])):
        path.stat()  # A mistyped name is the likelier cause.
    raise ReatError(
        "this command does not ask for REAT, and stock OpenNMT-py needs pyonmttok, which has no "
        "build past Python 3.12: run it in an environment of its own"
    )


def asks_to_train(given: Given) -> bool:
    types = given.get("encoder_type", []) + given.get("decoder_type", [])
    return any(name in MODEL_TYPES for name in types) or _has_reat_option(given)


def asks_to_translate(given: Given) -> bool:
    # OpenNMT names a model by its .pt file even where the weights are in safetensors.
    paths = [Path(model) for model in given.get("model", [])]
    ours = (path.suffix == ".safetensors" or path.is_dir() or meant_model(path) for path in paths)
    return any(ours) or _has_reat_option(given)


def meant_model(path: Path) -> Path | None:
    """The checkpoint, where only its prefix was typed. OpenNMT would empty the output and fail."""
    completed = [Path(f"{path}{ending}.safetensors") for ending in ("", "_best")]
    return None if path.exists() else next(filter(Path.exists, completed), None)


def _has_reat_option(given: Given) -> bool:
    return any(name.startswith("reat_") for name in given)


def given_options(argv: Sequence[str]) -> Given:
    """What the command line and its config file name, before any parser drops or expands it."""
    given: Given = {}
    values: list[str] = []
    for word in argv:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name[:1].isalpha():
            values = given[name] = [value] if equals else []
        else:
            values.append(word)
    if given.get("config"):
        configured = read_config(Path(given["config"][0]))
        # The name stays, to ask for REAT. A value is the command line's, which replaces the base.
        given = configured | dict.fromkeys(configured.keys() & {"reat_base"}, []) | given
    return given
