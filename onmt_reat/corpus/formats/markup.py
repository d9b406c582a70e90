"""Turns each product's markup into the text that its reader saw."""

import html
from collections.abc import Callable
from contextlib import suppress

import regex

from onmt_reat.errors import ReatError

_BLOCKS = "p div br li ul ol tr td th table h1 h2 h3 h4 h5 h6 pre hr blockquote section dt dd"
_TAGS = "|".join(
    [
        *_BLOCKS.split(),
        *["html", "body", "span", "a", "b", "i", "u", "em", "strong", "code", "font"],
    ]
)
_HAS_TAGS = regex.compile(rf"</(?:{_TAGS})>|<(?:br|hr|p) ?/?>|<img\s", regex.IGNORECASE)
_IS_DOCUMENT = regex.compile(r"\s*<(?:p|div|html|body|ul|ol|h\d|!doctype)[\s>]", regex.IGNORECASE)
_ONE_PARAGRAPH = regex.compile(r"<p>([^<]*)</p>")
_ENTITY = regex.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_UNSEEN = "script, style, head, .gmail_signature, .moz-signature, .signature, #Signature"
_QUOTES = "blockquote, .yahoo_quoted, .freshdesk_quote"
MOST_TAGS = 20_000  # Parsing takes the square of the depth of nesting.
_SLACK_LINK = regex.compile(r"<([^<>|]*+)(?:\|([^<>]*+))?>")
_HANDLES = regex.compile(r"^\s*(?:@\w+\s+)+")


def html_to_text(markup: str) -> str:
    """A block is a line, and a quotation's lines start with `>`."""
    if paragraph := _ONE_PARAGRAPH.fullmatch(markup):  # Most chat messages need no parser.
        return " ".join(html.unescape(paragraph[1]).split())
    from selectolax.lexbor import LexborHTMLParser

    if markup.count("<") > MOST_TAGS:
        raise ReatError(f"a message is over the limit of {MOST_TAGS:,} HTML tags")
    tree = LexborHTMLParser(" ".join(markup.split()).encode(errors="ignore").decode())
    for node in reversed(tree.css(_UNSEEN)):
        node.decompose()
    for node in tree.css(", ".join(_BLOCKS.split())):
        node.insert_before("\n")
        if node.tag != "br":
            node.insert_after("\n")
    # Normalising removes these control characters from any text, so they are free to mark with.
    for node in tree.css(_QUOTES):
        node.insert_before("\n\x02\n")
        node.insert_after("\n\x03\n")
    lines, depth = [], 0
    for line in (tree.body.text() if tree.body else "").split("\n"):
        depth += (line == "\x02") - (line == "\x03")
        if line.strip(" \x02\x03"):
            lines.append(">" * (depth > 0) + line.strip())
    return "\n".join(lines)


def _unescaped(text: str) -> str:
    """Only whole entities: `?a=1&copy=2` is no copyright sign."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _flattened(markup: str) -> str:
    return regex.sub(r"(?m)^>", "", html_to_text(markup))


def _html_if_tagged(text: str) -> str:
    return _flattened(text) if "<" in text and _HAS_TAGS.search(text) else _unescaped(text)


def _html_if_whole(text: str) -> str:
    """Text that only mentions a tag is text."""
    return _flattened(text) if "<" in text and _IS_DOCUMENT.match(text) and "</" in text else text


def _mail(text: str) -> str:
    text = html_to_text(text) if "<" in text and _HAS_TAGS.search(text) else _unescaped(text)
    if "\n" not in text:
        return text
    from onmt_reat.corpus.formats.quoting import split_reply

    return split_reply(text)[0]


def _slack(text: str) -> str:
    def shown(link: regex.Match[str]) -> str:
        target, label = link.groups()
        if target.startswith("@"):
            return "[name]"
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        return "#" * target.startswith("#") + label if label else target.removeprefix("mailto:")

    return _unescaped(_SLACK_LINK.sub(shown, text))


def _meta(text: str) -> str:
    """Meta's exports spell each byte of UTF-8 as a Latin-1 character."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


MARKUPS: dict[str, Callable[[str], str]] = {
    "plain": str,
    "html": _html_if_tagged,
    "whole-html": _html_if_whole,
    "mail": _mail,
    "slack": _slack,
    "meta": _meta,
    "tweet": lambda text: _HANDLES.sub("", _unescaped(text)),
    "comma": lambda text: text.replace("_comma_", ","),
}
