"""Recipes: OpenNMT's YAML configs, each of which may build on a base."""

from pathlib import Path

import yaml

from onmt_reat.errors import ReatError

Given = dict[str, list[str]]  # Each option's name, without dashes, and its values as typed.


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


def bases_of(config: Path | None, replacement: Path | None) -> list[Path]:
    """The recipes beneath a config, nearest first. `replacement` takes the place of the last."""
    bases = _chain(config)[1:] if config else []
    if replacement:
        bases = bases[:-1] + _chain(replacement)
    for base in bases:
        if not read_config(base):
            raise ReatError(f"-reat_base {base} is not a recipe")
    return bases


def _chain(recipe: Path) -> list[Path]:
    chain = [recipe]
    while names := read_config(chain[-1]).get("reat_base"):
        base = chain[-1].parent / names[0]  # A recipe names its base relative to itself.
        if base.resolve() in map(Path.resolve, chain):
            raise ReatError(f"the recipe {base} is its own base")
        chain.append(base)
    return chain
