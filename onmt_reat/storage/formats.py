"""The name and version that every stored format carries in its JSON header."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onmt_reat.errors import ReatError


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def dumps(self, header: dict[str, Any]) -> str:
        stamped = {"format": self.name, "version": self.version, **header}
        return json.dumps(stamped, ensure_ascii=False, indent=1)

    def loads(self, text: str | bytes, path: Path) -> dict[str, Any]:
        """The header without its stamp. `path` is for error messages."""
        try:
            header = json.loads(text)
            name, version = header.pop("format"), int(header.pop("version"))
        except (ValueError, KeyError, TypeError, AttributeError):
            name = None
        if name != self.name:
            raise ReatError(f"{path} is not a REAT {self.name}")
        if version > self.version:
            raise ReatError(
                f"{path} has {self.name} format {version}, and this release reads up to "
                f"{self.version}: upgrade onmt-reat"
            )
        return header


MANIFEST = Format("manifest", 2)  # 2 added `context` to the settings.
TOKENS = Format("token file", 1)
EMBEDDINGS = Format("embedding file", 1)
RANKER = Format("ranker", 1)
CHECKPOINT = Format("checkpoint", 3)  # 2 added `copies`, and 3 common words and `extra_echo`.
JUDGE = Format("judge", 1)
RATING_KEY = Format("rating key", 1)
STUDY = Format("study", 1)
