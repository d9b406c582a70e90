"""What a user may say about corpus files, where their content does not tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onmt_reat.errors import ReatError

FORMATS = (
    *("tsv", "csv", "xlsx", "json", "yaml", "parquet", "mail", "whatsapp", "transcript"),
    *("parlai", "personachat", "eou", "conv", "dialogues"),
)
COLUMN_ROLES = ("message", "response", "conversation", "speaker", "text")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # A role's name, or number from 1.
    responders: Sequence[str] = ()
    layout: Path | None = None
    verbatim: bool = False  # Responses keep their lines and markup, as approved answers must.


class Unrecognised(ReatError):
    """The file is in no known layout. In a folder or a zip, it is named and passed over."""
