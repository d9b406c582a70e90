"""Parts what a mail says from what it quotes, and from its signature.

The phrases of 13 languages are mail-parser-reply's. Its own parser is not used, as it cuts a mail
at any line that starts with "Thank you," and loses a reply that stands below the quotation.
"""

import regex
from mailparser_reply.constants import MAIL_LANGUAGES


def _phrases(key: str) -> str:
    found = (words.get(key) or [] for code, words in MAIL_LANGUAGES.items() if code != "david")
    lists = ([phrases] if isinstance(phrases, str) else phrases for phrases in found)
    return "|".join(f"(?:{phrase})" for phrases in lists for phrase in phrases)


_FLAGS = regex.IGNORECASE | regex.MULTILINE
_LONGEST_HEADING = 250  # The library's patterns are slow on long lines.
_WROTE = regex.compile(_phrases("wrote_header"), _FLAGS)
_HEADERS = regex.compile(_phrases("from_header"), _FLAGS)
_FIELD = regex.compile(r"[* ]*[\p{L} ]{1,15}[:：]")
_DATED = regex.compile(r"@|\d\d:\d\d|\b(?:19|20)\d\d\b")
_RULE = regex.compile(
    r"-{2,} ?(?:Original|Forwarded|Ursprüngliche|Message d|Mensaje|原始邮件).{0,30}-{2,}"
    r"|Begin forwarded message:|##- .* -##|_{20,}",
    _FLAGS,
)
_SIGNATURE = regex.compile(
    rf"--|__|—|(?:{_phrases('sent_from')}).{{0,60}}"
    r"|(?:confidentiality notice|disclaimer)\b.*|this (?:e-?mail|message)\b.{0,90}confidential.*",
    _FLAGS,
)
_CLOSING = regex.compile(
    rf"(?:{_phrases('signatures')}|(?:many )?thanks(?: again)?|thank you|cheers|best(?: wishes)?"
    r"|(?:(?:with )?(?:warm|kind|best)(?:est)? |thanks (?:and|&) )?regards|warmly"
    r"|(?:yours )?(?:sincerely|faithfully|truly))[,.!]?",
    _FLAGS,
)


def split_reply(body: str, sender: str = "") -> tuple[str, str]:
    """The mail's own words, and the mail that it quotes, unindented."""
    lines = [line.strip() for line in body.splitlines() if line.strip()]
    own: list[str] = []
    quoted: list[str] = []
    place = 0
    while place < len(lines):
        line = lines[place]
        if line.startswith(">"):
            quoted.append(line[1:])
        elif length := _attribution(lines[place : place + 3]):
            place += length - 1
            if place + 1 < len(lines) and not lines[place + 1].startswith(">"):
                quoted = lines[place + 1 :]
                break
        elif _RULE.fullmatch(line) or _are_headers(lines[place : place + 2]):
            place += 1
            while place < len(lines) and _FIELD.match(lines[place]):
                place += 1
            quoted = lines[place:]
            break
        else:
            own.append(line)
        place += 1
    return "\n".join(own[: _signature_start(own, sender)]), "\n".join(quoted)


def _attribution(lines: list[str]) -> int:
    """How many lines "On Monday, Ada wrote:" takes here, if any. Mail programs wrap it."""
    for length in range(1, min(2, len(lines)) + 1):
        heading = " ".join(lines[:length])
        if len(heading) > _LONGEST_HEADING or not heading.endswith((":", "：")):
            continue
        if length == 2 and (lines[0].endswith((".", "?", "!")) or _attribution(lines[1:2])):
            return 0
        before_quote = "".join(lines[length : length + 1]).startswith(">")
        dated = _DATED.search(heading)
        if (dated or before_quote) and _WROTE.match(heading):
            return length
        if length == 1 and before_quote and (dated or heading.endswith("wrote:")):
            return length
    return 0


def _are_headers(lines: list[str]) -> bool:
    if len(lines) < 2 or not all(map(_FIELD.match, lines)):
        return False
    return bool(_HEADERS.match("\n".join(line[:_LONGEST_HEADING] for line in lines)))


def _signature_start(lines: list[str], sender: str) -> int:
    end = next((n for n, line in enumerate(lines) if _SIGNATURE.fullmatch(line)), len(lines))
    own_names = {sender.casefold(), *sender.casefold().split()[:1]} - {""}
    for place in range(max(1, end - 12), end):
        line, following = lines[place], lines[place + 1 : end]
        if any(later.endswith("?") for later in following):
            continue
        if line.lstrip("-–—~ ").casefold() in own_names:
            return place
        closing, _, name = line.partition(", ")
        if name and _CLOSING.fullmatch(closing) and name.istitle() and _is_name(name):
            return place
        if _CLOSING.fullmatch(line) and (
            "regards" in line or (_is_name(following[0]) if following else line.endswith(","))
        ):
            return place
    return end


def _is_name(line: str) -> bool:
    words = line.split()
    small = sum(word[0].islower() for word in words)
    return (
        len(line) < 60
        and line[-1] not in "?!。"
        and 2 * small <= len(words) - line.endswith(".")
        and len(words) <= 6
    )
