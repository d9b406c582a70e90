"""Copy the training recipes into a folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path("recipes"), help="default: recipes"
    )


def run(arguments: Namespace) -> None:
    from importlib.resources import files

    from onmt_reat.storage.outputs import new_files

    for recipe in sorted(files("onmt_reat.recipes").iterdir(), key=lambda file: file.name):
        if recipe.name.endswith(".yaml"):
            copy = arguments.folder / recipe.name
            if copy.exists():
                print(f"{copy} exists, and was left as it is")
            else:
                with new_files(copy) as (scratch,):
                    scratch.write_bytes(recipe.read_bytes())
                print(copy)
