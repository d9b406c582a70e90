"""Command lines for the scripts of this environment, as a user would type them."""

import sysconfig
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path


def command(program: str | Path, *arguments: object) -> list[str]:
    """`program` is a script of this environment, or the absolute path of another."""
    return [str(Path(sysconfig.get_path("scripts")) / program), *map(str, arguments)]


def flags(options: Mapping[str, object]) -> list[object]:
    return [word for name, value in options.items() for word in (f"-{name}", value)]


def recipe(name: str) -> Path:
    return Path(str(files("onmt_reat.recipes"))) / f"{name}.yaml"
