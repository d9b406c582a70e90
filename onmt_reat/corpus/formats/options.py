"""What a user may say about corpus files, where their content does not tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

FORMATS = ("tsv", "csv", "xlsx", "json", "eou", "conv", "dialogues")
COLUMN_ROLES = ("message", "response", "conversation", "speaker", "text")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # A role's name, or number from 1.
    responders: Sequence[str] = ()
