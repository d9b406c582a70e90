"""Tells a file's format from its name or, failing that, from its first lines."""

from itertools import islice
from pathlib import Path

import regex

from onmt_reat.corpus.files import File, content_suffix, open_bytes, open_text, typed_lines
from onmt_reat.corpus.formats import plain
from onmt_reat.corpus.formats.columns import Finder
from onmt_reat.corpus.formats.options import ReadOptions, Unrecognised
from onmt_reat.corpus.formats.transcripts import has_roles, is_transcript
from onmt_reat.corpus.formats.whatsapp import is_whatsapp

_BY_SUFFIX = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "xlsx"),
    **dict.fromkeys([".mbox", ".mbx", ".eml"], "mail"),
    **dict.fromkeys([".yml", ".yaml"], "yaml"),
    **{".tsv": "tsv", ".tab": "tsv", ".csv": "csv", ".conv": "conv", ".parquet": "parquet"},
}
_JSON_START = regex.compile(r'[\ufeff\s]*(\[\s*){0,2}[\[{]\s*"')
_MAIL_START = regex.compile(rb"(?:From \S+ .*\r?\n)?(?:[\w-]+:.*\r?\n(?:[ \t].*\n)*)+")
_MAIL_FIELDS = regex.compile(rb"(?im)^(?:from:.*@|(?:message-id|subject|date|received):)")


def may_be_text(path: File) -> bool:
    """By its name. A Maildir's files end in a host's name and flags."""
    suffix = content_suffix(path)
    return suffix in (*_BY_SUFFIX, "", ".txt", ".log") or Path(str(path)).parent.name in (
        "cur",
        "new",
    )


def find_format(path: File, options: ReadOptions, finder: Finder) -> str:
    return (
        options.format or _BY_SUFFIX.get(content_suffix(path)) or _by_content(path, options, finder)
    )


def _by_content(path: File, options: ReadOptions, finder: Finder) -> str:
    with open_bytes(path) as raw:
        start = raw.read(1 << 15)
    if start.startswith(b"PAR1"):
        return "parquet"
    if (headers := _MAIL_START.match(start)) and len(_MAIL_FIELDS.findall(headers[0])) > 2:
        return "mail"
    with open_text(path, options.encoding) as file:
        if _JSON_START.match(file.read(1000)):
            return "json"
    lines = [line[:10_000] for line in islice(typed_lines(path, options.encoding), 1000)]
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        return "tsv"
    if any(finder.is_header(regex.split("[,;\t]", line[:500])) for line in filled[:1]):
        return "tsv" if "\t" in filled[0] else "csv"
    if is_whatsapp(filled) and not has_roles(filled):
        return "whatsapp"
    if plain.is_parlai(filled):
        return "parlai"
    if plain.is_personachat(filled):
        return "personachat"
    if any(plain.END_OF_UTTERANCE in line for line in filled[:3]) and "\t" not in filled[0]:
        return "eou"
    if "E" in filled and all(line.split()[0] in ("E", "M") for line in filled[:20]):
        return "conv"
    if "conversations:" in filled[:50] and any(line.startswith("- -") for line in filled):
        return "yaml"
    tabbed = sum(bool(regex.search(r"(?<![:\t])\t", line)) for line in filled)
    if 2 * tabbed >= len(filled) or options.delimiter:
        return "tsv"
    if is_transcript(lines):
        return "transcript"
    if plain.is_prose(lines):
        raise Unrecognised(
            "it looks like prose, not a conversation: "
            "if each line is a turn, give --format dialogues"
        )
    if "\n\n" in "\n".join(map(str.strip, lines)).strip():
        return "dialogues"
    raise Unrecognised(
        "cannot tell the format: name it with --format, or give line-aligned responses "
        "with --responses"
    )
