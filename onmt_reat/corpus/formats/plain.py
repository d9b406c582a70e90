"""Lines that name no speaker: aligned files, and the text formats of researchers' sets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path

import regex

from onmt_reat.corpus.conversations import Conversation, Pair, exchanges
from onmt_reat.corpus.files import align, typed_lines
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

END_OF_UTTERANCE = "__eou__"
END_OF_TURN = "__eot__"
IDENTIFIER = regex.compile(r"[A-Za-z][\w-]*[-_]\d+")
_ID = regex.compile(r" *[\w-]*\d *", regex.ASCII)
_STARTS_WITH_ID = regex.compile(
    rf'\s*(?:[A-Za-z]*\d+\t|"?{IDENTIFIER.pattern}"?[ ]*\t|repos-\w+-\d+\W)'
)
_NUMBERED = regex.compile(r"(\d+)[ \xa0](.*)")
_PERSONA = regex.compile(r"(?:your|partner's) persona:")
_SILENCE = "__SILENCE__"
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…:][\p{Pe}\p{Pf}\"']*$")
_NO_DIALOGUE = regex.compile(r"#{1,6} |```|\d\d:\d\d[\d:.,]+ --> ")


def read_aligned(
    messages_path: Path, responses_path: Path, encoding: str | None
) -> tuple[str, list[Conversation]]:
    files = [(path, list(typed_lines(path, encoding))) for path in (messages_path, responses_path)]
    align(files)
    has_ids = [_drop_ids(lines, path) for path, lines in files]
    sides = [lines for _, lines in files]
    pairs = [[Pair(*map(normalise, texts))] for texts in zip(*sides, strict=True)]
    return f"line-aligned with {responses_path}{', ID<TAB>text' * any(has_ids)}", pairs


def _drop_ids(lines: list[str], path: Path) -> bool:
    """If most lines start with an id, all must be `ID<TAB>text`, and each is cut to its text."""
    filled = [line for line in lines if line.strip()]
    if 2 * sum(bool(_STARTS_WITH_ID.match(line)) for line in filled) <= len(filled):
        return False
    for place, line in enumerate(lines):
        cells = line.rstrip("\t").split("\t") if line.strip() else [""]
        if line.strip() and (len(cells) > 2 or not _ID.fullmatch(cells[0])):
            raise ReatError(f"{path}, line {place + 1}: expected ID<TAB>text, with no quoting")
        lines[place] = "".join(cells[1:])
    return True


def read_eou(lines: Iterable[str]) -> Iterator[Conversation]:
    for line in filter(None, map(normalise, lines)):
        yield exchanges(map(str.strip, line.removesuffix(END_OF_UTTERANCE).split(END_OF_UTTERANCE)))


def read_conv(lines: Iterable[str]) -> Iterator[Conversation]:
    turns: list[str] = []
    for number, line in enumerate(map(normalise, lines), start=1):
        mark, _, text = line.partition(" ")
        if line == "E":
            yield exchanges(turns)
            turns = []
        elif mark == "M":
            turns.append(text)
        elif line:
            raise ReatError(f"line {number}: expected `E` or `M text`")
    yield exchanges(turns)


def read_dialogues(lines: Iterable[str]) -> Iterator[Conversation]:
    for filled, turns in groupby(map(normalise, lines), bool):
        if filled:
            yield exchanges(turns)


def is_prose(lines: Sequence[str]) -> bool:
    """Whether lines end where the next word would not fit, and not where a speaker stopped."""
    lines = [line.strip() for line in lines]
    filled = [line for line in lines if line]
    if 10 * sum(bool(_NO_DIALOGUE.match(line)) for line in filled) > len(filled):
        return True  # Markdown, or subtitles.
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    longest = max(
        (len(list(block)) for has_text, block in groupby(lines, bool) if has_text), default=0
    )
    if len(breaks) < 3 or longest < 3:
        return False
    width = sorted(len(line) for line, _ in breaks)[len(breaks) * 9 // 10]
    spaced = 2 * sum(" " in line for line in filled) > len(filled)
    full = sum(
        len(line) + (len(following.split()[0]) + 1 if spaced else 1) > 0.92 * width
        for line, following in breaks
    )
    unfinished = sum(not _SENTENCE_END.search(line[-9:]) for line, _ in breaks)
    return width >= (35 if spaced else 20) and min(full / 0.8, unfinished / 0.5) >= len(breaks)


def is_parlai(lines: Sequence[str]) -> bool:
    return all(regex.search(r"(?:^|\t)text:", line) for line in lines) and any(
        regex.search(r"\t(?:eval_)?labels:", line) for line in lines
    )


def read_parlai(lines: Iterable[str]) -> Iterator[Conversation]:
    pairs: Conversation = []
    for number, line in enumerate(lines, start=1):
        fields = {key: value for key, _, value in (f.partition(":") for f in line.split("\t"))}
        if line.strip() and "text" not in fields:
            raise ReatError(f"line {number}: expected text:...<TAB>labels:...")
        said = fields.get("text", "").split("\\n")
        message = _unescaped(" ".join(part for part in said if not _PERSONA.match(part)))
        labels = fields.get("labels") or fields.get("eval_labels") or ""
        if line.strip() and not fields.get("reward", "").startswith("-"):
            pairs += [Pair(message, _unescaped(label)) for label in labels.split("|")]
        if fields.get("episode_done", "").strip().lower() in ("true", "1"):
            yield pairs
            pairs = []
    yield pairs


def _unescaped(text: str) -> str:
    text = regex.sub(r"\\[nt]", " ", text).replace("__PIPE__", "|")
    return normalise(text.replace(_SILENCE, ""))


def is_personachat(lines: Sequence[str]) -> bool:
    matches = [_NUMBERED.match(line) for line in lines]
    numbers = [int(match[1][:9]) for match in matches if match]
    return (
        len(numbers) == len(lines)
        and numbers[:2] == [1, 2]
        and any("\t" in line for line in lines)
        and all(later in (1, earlier + 1) for earlier, later in pairwise(numbers))
    )


def read_personachat(lines: Iterable[str]) -> Iterator[Conversation]:
    """A numbered line is a turn, a tab and its answer. Any further fields are wrong answers."""
    turns: list[str] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if not (match := _NUMBERED.match(line)):
            raise ReatError(f"line {number}: expected a number, a turn, a tab and its answer")
        if match[1] == "1":
            yield exchanges(turns)
            turns = []
        if "\t" in match[2] and not _PERSONA.match(match[2]):
            turns += filter(None, map(_unescaped, match[2].split("\t")[:2]))
    yield exchanges(turns)
