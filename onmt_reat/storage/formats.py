"""The name and version that every stored format carries in its JSON header."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onmt_reat.errors import ReatError
from onmt_reat.storage import migrations
from onmt_reat.storage.migrations import Header


@dataclass(frozen=True)
class Format:
    name: str
    migrations: tuple[Callable[[Header], None], ...] = ()  # From version 1 on.

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)

    def dumps(self, header: Header) -> str:
        stamped = {"format": self.name, "version": self.version, **header}
        return json.dumps(stamped, ensure_ascii=False, indent=1)

    def loads(self, text: str | bytes, path: Path) -> Header:
        """The header in the current version, without its stamp. `path` is for error messages."""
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
        for migrate in self.migrations[version - 1 :]:
            migrate(header)
        return header

    def found_at(self, path: Path) -> Header | None:
        """None if there is no readable file of this format there."""
        try:
            text = path.read_bytes() if path.is_file() else b""
            is_ours = json.loads(text)["format"] == self.name
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        return self.loads(text, path) if is_ours else None


MANIFEST = Format("manifest", (migrations.manifest_1_to_2, migrations.manifest_2_to_3))
TOKENS = Format("token file")
EMBEDDINGS = Format("embedding file")
RANKER = Format("ranker")
VECTORS = Format("vector file")
JUDGE = Format("judge")
RATING_KEY = Format("rating key", (migrations.rating_key_1_to_2,))
RECORD = Format("record of written files")

CHECKPOINT = Format(
    "checkpoint",
    (migrations.checkpoint_1_to_2, migrations.checkpoint_2_to_3, migrations.checkpoint_3_to_4),
)
STUDY = Format("study", (migrations.study_1_to_2,))
