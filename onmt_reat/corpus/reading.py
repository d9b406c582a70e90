"""Reads a file, a folder or a zip, of any known format, into conversations."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from onmt_reat.corpus.conversations import Conversation
from onmt_reat.corpus.files import File, check_unpacked_size, open_text, typed_lines
from onmt_reat.corpus.formats import plain
from onmt_reat.corpus.formats.archives import members
from onmt_reat.corpus.formats.columns import Finder
from onmt_reat.corpus.formats.delimited import DELIMITERS, choose_delimiter, delimited_rows
from onmt_reat.corpus.formats.detection import find_format, may_be_text
from onmt_reat.corpus.formats.documents import load_yaml, parquet_records
from onmt_reat.corpus.formats.json_stream import JsonStream
from onmt_reat.corpus.formats.log import Account, Log
from onmt_reat.corpus.formats.mail import Mailbox
from onmt_reat.corpus.formats.options import ReadOptions, Unrecognised
from onmt_reat.corpus.formats.records import Records
from onmt_reat.corpus.formats.tables import read_table
from onmt_reat.corpus.formats.transcripts import read_transcripts
from onmt_reat.corpus.formats.whatsapp import read_whatsapp
from onmt_reat.errors import ReatError

_PLAIN_READERS = {
    "eou": ("a dialogue on each line, with __eou__", plain.read_eou),
    "conv": ("E and M lines", plain.read_conv),
    "dialogues": ("dialogues between blank lines", plain.read_dialogues),
    "parlai": ("ParlAI episodes", plain.read_parlai),
    "personachat": ("numbered dialogues, as in Persona-Chat", plain.read_personachat),
}
_PEOPLE_FILES = ("users.json", "org_users.json")
_SHOWN_FILES = 5


@dataclass(frozen=True)
class Source:
    """A file, a folder or a zip or, given `responses`, two line-aligned files."""

    path: Path
    responses: Path | None = None
    options: ReadOptions = ReadOptions()
    companions: tuple[Path, ...] = ()  # Read together with `path`, as the mails of a thread are.

    @property
    def paths(self) -> list[Path]:
        """All that is read."""
        found = (self.path, self.responses, *self.companions, self.options.layout)
        return [path for path in found if path]

    def read(self) -> list[Conversation]:
        """A pair that belongs to no longer conversation is one of its own."""
        return list(self.stream(Account()))

    def stream(self, account: Account) -> Iterator[Conversation]:
        """`account` is whole after the last conversation."""
        for path in self.paths:
            if path.exists() and not (path.is_file() or (path.is_dir() and not self.responses)):
                raise ReatError(f"{path} is not a regular file")
        if self.responses:
            for path in (self.path, self.responses):
                check_unpacked_size(path)
            layout, pairs = plain.read_aligned(self.path, self.responses, self.options.encoding)
            account.layouts.append(layout)
            yield from pairs
            return
        finder = Finder(self.options)
        try:
            with closing(Log(account, self.options.responders, self.options.verbatim)) as log:
                reader = _Reader(self.options, finder, log)
                for path in (self.path, *self.companions):
                    if path.is_dir() or path.suffix.lower() == ".zip":
                        reader.read_all(path)
                    else:
                        reader.read(path, may_guess=True)
                reader.mailbox.name_the_team()
                finder.check_used()
                yield from log.conversations()
        except ReatError as error:
            named = str(error).startswith(tuple(map(str, self.paths)))
            raise (error if named else error.about(self.path)) from None
        except sqlite3.OperationalError as error:
            raise ReatError(f"{self.path}: {error}, in the temporary folder (TMPDIR)") from None


class _Reader:
    def __init__(self, options: ReadOptions, finder: Finder, log: Log) -> None:
        self._options = options
        self._finder = finder
        self._log = log
        self.mailbox = Mailbox(log, options.encoding)

    def read_all(self, path: Path) -> None:
        """Beside a product's export, a file with no header or labels is only an attachment."""
        with ExitStack() as stack:
            files, others = members(path, may_be_text, stack)
            for may_guess in (False, True):
                entries, refusals = self._log.entries, {}
                for file in files:
                    try:
                        self.read(file, may_guess)
                    except Unrecognised as error:
                        refusals[str(file)[len(str(path)) + 1 :]] = error
                if self._log.entries > entries:
                    break
            else:
                raise next(iter(refusals.values()), ReatError(f"{path} holds no conversations"))
        remarks = self._log.account.remarks
        remarks.append(
            f"read {len(files) - len(refusals):,} of {len(files) + others:,} files"
            + f"; in no known layout: {', '.join(list(refusals)[:_SHOWN_FILES])}" * bool(refusals)
            + ", ..." * (len(refusals) > _SHOWN_FILES)
        )

    def read(self, path: File, may_guess: bool) -> None:
        try:
            check_unpacked_size(path)
            layout = self._read(path, may_guess)
        except ReatError as error:
            raise type(error)(str(error.about(Path(str(path))))) from None
        if layout and layout not in self._log.account.layouts:
            self._log.account.layouts.append(layout)

    def _read(self, path: File, may_guess: bool) -> str:
        options, log = self._options, self._log
        name, encoding = find_format(path, options, self._finder), options.encoding
        records = Records(self._finder, log, str(path.parent), may_guess)
        match name:
            case "json":
                with open_text(path, encoding) as file:
                    if path.name in _PEOPLE_FILES and not may_guess:
                        records.read_people(JsonStream(file))
                        return ""
                    return f"JSON, {records.read(JsonStream(file))}"
            case "yaml":
                return f"YAML, {records.read([load_yaml(path, encoding)])}"
            case "parquet":
                return f"Parquet, {records.read(parquet_records(path))}"
            case "mail":
                return self.mailbox.read(path)
            case "whatsapp":
                return read_whatsapp(typed_lines(path, encoding), log)
            case "transcript":
                return read_transcripts(lambda: typed_lines(path, encoding), log)
            case "xlsx":
                from onmt_reat.corpus.formats.workbook import workbook_rows  # Slow to import.

                rows = workbook_rows(path, options.sheet, self._finder.is_header)
                return f"workbook, {read_table(rows, self._finder, log, may_guess)}"
            case "tsv" | "csv":
                usual = "\t" if name == "tsv" else ","
                delimiter = choose_delimiter(path, options, usual, self._finder.is_header)
                rows = delimited_rows(path, delimiter, encoding)
                title = f"{DELIMITERS.get(delimiter, repr(delimiter))}-separated"
                return f"{title}, {read_table(rows, self._finder, log, may_guess)}"
        if name == "dialogues" and not (may_guess or options.format):
            raise Unrecognised("it names no speakers")
        description, read = _PLAIN_READERS[name]
        for conversation in read(typed_lines(path, encoding)):
            log.add_pairs(conversation)
        return description
