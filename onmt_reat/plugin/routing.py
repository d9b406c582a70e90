"""Sends a command line that asks for REAT to the plugin, and any other to OpenNMT, untouched."""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import yaml

from onmt_reat.engines import check_engines
from onmt_reat.errors import ReatError, reported_in_one_line
from onmt_reat.models.architecture import MODEL_TYPES

Given = dict[str, list[str]]  # Each option's name, without dashes, and its values as typed.


def route(asks_for_reat: Callable[[Given], bool], handler: str, script: ModuleType) -> None:
    """Replace the `main` of one of OpenNMT's scripts. This is the plugin's only patch."""
    stock_main = script.main

    def main() -> None:
        given = given_options(sys.argv[1:])
        with reported_in_one_line():
            if asks_for_reat(given):
                check_engines()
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
        config = Path(given["config"][0])
        configured = read_config(config)
        # A recipe names its base relative to itself.
        if "reat_base" in configured:
            configured["reat_base"] = [
                str(config.parent / name) for name in configured["reat_base"]
            ]
        given = configured | given
    return given


def read_config(path: Path) -> Given:
    # Reading a pipe would leave nothing for OpenNMT, which also reports a bad config itself.
    if not path.is_file():
        return {}
    try:
        config = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError):
        return {}
    return {
        str(name): [str(item) for item in (value if isinstance(value, list) else [value])]
        for name, value in (config.items() if isinstance(config, dict) else ())
    }
