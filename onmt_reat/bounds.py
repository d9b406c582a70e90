"""Argument types for values that must lie in a range."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from typing import Any


def bounded(kind: type, lowest: float, highest: float = math.inf) -> Callable[[str], float]:
    """An argparse type for a finite `int` or `float` between two inclusive bounds."""

    def parse(text: str) -> float:
        value = kind(text)
        if not (lowest <= value <= highest and math.isfinite(value)):
            allowed = f"at least {lowest}" if highest == math.inf else f"{lowest} to {highest}"
            raise ArgumentTypeError(f"must be {allowed}, not {text}")
        return value

    parse.__name__ = kind.__name__  # argparse quotes this in "invalid int value".
    return parse


def option(default: Any, parse: Callable[[str], Any], meaning: str) -> Any:
    """A dataclass field that is also a command-line option."""
    metadata = {"default": default, "type": parse, "help": meaning}
    return field(default_factory=lambda: default, metadata=metadata)


def settings_from(kind: Any, options: Mapping[str, Any], prefix: str) -> Any:
    """A dataclass of such fields, from those of `options` that are named `prefix` and a field."""
    named = {setting.name: f"{prefix}{setting.name}" for setting in fields(kind)}
    return kind(**{name: options[given] for name, given in named.items() if given in options})


def switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ArgumentTypeError(f"must be true or false, not {text}")
    return text.lower() == "true"


def weights(text: str) -> dict[str, float]:
    """`a=1,b=-0.5`."""
    items = (item.partition("=") for item in text.replace(",", " ").split())
    return {name: bounded(float, -math.inf)(weight) for name, _, weight in items}


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ArgumentTypeError(
            f"{name} is not a text encoding, such as cp1252 or gb18030"
        ) from None
    return name


COUNT = bounded(int, 0)
POSITIVE_COUNT = bounded(int, 1)
AMOUNT = bounded(float, 0)
SHARE = bounded(float, 0, 1)
SEED = bounded(int, 0, 2**32 - 1)
