"""The kinds of generator and scorer that a recipe or a checkpoint may name."""

import os
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from onmt_reat.errors import ReatError
from onmt_reat.models.interface import Generator, Scorer


class Registry[Kind]:
    def __init__(self, title: str, built_in: dict[str, str]) -> None:
        """Built-in kinds are given as `module:class`, and imported only when they are named."""
        self._title = title
        self._kinds: dict[str, str | type[Kind]] = dict(built_in)

    def register(self, name: str) -> Callable[[type[Kind]], type[Kind]]:
        def add(kind: type[Kind]) -> type[Kind]:
            if name in self._kinds:
                raise ReatError(f"there is a {self._title} named {name} already")
            self._kinds[name] = kind
            return kind

        return add

    def __getitem__(self, name: str) -> type[Kind]:
        # The user names these files. A checkpoint never makes us run code.
        for file in filter(None, os.environ.get("REAT_PLUGINS", "").split(os.pathsep)):
            _run_once(Path(file).resolve())
        if name not in self._kinds:
            raise ReatError(
                f"there is no {self._title} named {name}: choose from {', '.join(self._kinds)}, "
                "or name the file that registers it in REAT_PLUGINS"
            )
        kind = self._kinds[name]
        return resolve_name(kind) if isinstance(kind, str) else kind


@cache
def _run_once(file: Path) -> None:
    runpy.run_path(str(file))


GENERATORS = Registry[Generator](
    "generator",
    {
        "lstm": "onmt_reat.models.lstm.generator:LstmGenerator",
        "pretrained": "onmt_reat.models.pretrained.generator:PretrainedGenerator",
    },
)
SCORERS = Registry[Scorer](
    "scorer",
    {
        "lstm": "onmt_reat.models.lstm.discriminator:LstmDiscriminator",
        "pretrained": "onmt_reat.models.pretrained.discriminator:PretrainedDiscriminator",
    },
)
register_generator = GENERATORS.register
register_scorer = SCORERS.register
