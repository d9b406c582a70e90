"""Reads a corpus file of any known format into conversations."""

import logging
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import regex

from onmt_reat.corpus.conversations import Conversation
from onmt_reat.corpus.files import check_unpacked_size, content_suffix, open_text, typed_lines
from onmt_reat.corpus.formats import plain
from onmt_reat.corpus.formats.columns import has_usual_names
from onmt_reat.corpus.formats.delimited import DELIMITERS, choose_delimiter, delimited_rows
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.formats.records import read_records
from onmt_reat.corpus.formats.tables import read_table
from onmt_reat.corpus.formats.workbook import workbook_rows
from onmt_reat.errors import ReatError

log = logging.getLogger(__name__)

_BY_SUFFIX = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "xlsx"),
    **{".tsv": "tsv", ".tab": "tsv", ".csv": "csv", ".conv": "conv"},
}
_PLAIN_READERS = {
    "eou": ("a dialogue on each line, with __eou__", plain.read_eou),
    "conv": ("E and M lines", plain.read_conv),
    "dialogues": ("dialogues between blank lines", plain.read_dialogues),
}
_JSON_START = regex.compile(r'[\ufeff\s]*(\[\s*){0,2}[\[{]\s*"')


@dataclass(frozen=True)
class Source:
    """A corpus file or, given `responses`, two line-aligned files."""

    path: Path
    responses: Path | None = None
    options: ReadOptions = ReadOptions()

    def read(self) -> list[Conversation]:
        """A pair that belongs to no longer conversation is one of its own."""
        for path in filter(None, (self.path, self.responses)):
            if path.exists() and not path.is_file():
                raise ReatError(f"{path} is not a regular file")
            check_unpacked_size(path)
        try:
            description, conversations = self._read()
        except ReatError as error:
            raise (error if self.responses else error.about(self.path)) from None
        log.info(f"{self.path}: {description}")
        return [conversation for conversation in conversations if conversation]

    def _read(self) -> tuple[str, list[Conversation]]:
        path, options = self.path, self.options
        if self.responses is not None:
            return plain.read_aligned(path, self.responses, options.encoding)
        name = options.format or _BY_SUFFIX.get(content_suffix(path)) or self._format_by_content()
        if name in _PLAIN_READERS:
            description, read = _PLAIN_READERS[name]
            return description, list(read(typed_lines(path, options.encoding)))
        if name == "json":
            title, (details, conversations) = "JSON", read_records(path, options)
        elif name == "xlsx":
            title, (details, conversations) = (
                "workbook",
                read_table(workbook_rows(path, options.sheet), options),
            )
        else:
            delimiter = choose_delimiter(path, options, "\t" if name == "tsv" else ",")
            title = f"{DELIMITERS.get(delimiter, repr(delimiter))}-separated"
            details, conversations = read_table(
                delimited_rows(path, delimiter, options.encoding), options
            )
        return f"{title}, {details}", conversations

    def _format_by_content(self) -> str:
        with open_text(self.path, self.options.encoding) as file:
            if _JSON_START.match(file.read(1000)):
                return "json"
        lines = list(islice(typed_lines(self.path, self.options.encoding), 1000))
        filled = [line.strip() for line in lines if line.strip()]
        if any(plain.END_OF_UTTERANCE in line for line in filled[:3]):
            return "eou"
        if "E" in filled and all(line.split()[0] in ("E", "M") for line in filled[:20]):
            return "conv"
        if 2 * sum("\t" in line for line in filled) >= len(filled) or self.options.delimiter:
            return "tsv"
        if any(has_usual_names(regex.split("[,;]", line[:200])) for line in filled[:1]):
            return "csv"
        if "\n\n" in "\n".join(map(str.strip, lines)).strip():
            return "dialogues"
        raise ReatError(
            "cannot tell the format: name it with --format, or give line-aligned responses "
            "with --responses"
        )
