"""Each function changes a stored header, in place, from one version of its format to the next."""

from typing import Any

Header = dict[str, Any]


def checkpoint_1_to_2(header: Header) -> None:
    """Version 2 added copying."""


def checkpoint_2_to_3(header: Header) -> None:
    """Version 3 added common words."""


def manifest_1_to_2(manifest: Header) -> None:
    manifest["settings"]["context"] = 0
