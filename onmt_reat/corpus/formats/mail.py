"""Mailboxes in mbox format, and single mails."""

import email
import email.errors
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from email.header import decode_header, make_header
from email.message import Message as Mail
from email.utils import getaddresses
from pathlib import Path

import regex

from onmt_reat.corpus.files import MOST_BLANK_LINES, MOST_LINE_CHARACTERS, File, open_bytes
from onmt_reat.corpus.formats.log import UNTHREADED, Log
from onmt_reat.corpus.formats.markup import html_to_text
from onmt_reat.corpus.formats.messages import AUTOMATIC, DELETED, FORWARDED, QUOTED, Kind, Message
from onmt_reat.corpus.formats.quoting import split_reply
from onmt_reat.corpus.formats.sides import TEAM, names
from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError

MOST_MAIL_BYTES = 64 << 20
_SEPARATOR = regex.compile(rb"(?:\xef\xbb\xbf)?From \S* +(?:\w{3},? .*\d:\d\d|\s*$)")
_ID = regex.compile(r"<[^<>\s]+>")
_PREFIXES = regex.compile(r"(?:\s*(?:re|aw|sv|antw|回复)\s*[:：])+\s*", regex.IGNORECASE)
_FORWARD = regex.compile(r"\s*(?:fwd?|wg|tr|转发)\s*[:：]", regex.IGNORECASE)
_ROBOT = regex.compile(r"(?:mailer-daemon|postmaster)@")
_AUTO_SUBJECT = regex.compile(r"(?:automatic reply|auto-?reply|out of office)\b", regex.IGNORECASE)
_UNWANTED = names("draft drafts spam junk")
_SHARED_DOMAINS = names(
    "gmail googlemail outlook hotmail live msn yahoo icloud me aol proton protonmail gmx web "
    "mail yandex qq 163 126 naver"
)


class Mailbox:
    """Reads the mails of one source, whose threads may run through several files."""

    def __init__(self, log: Log, encoding: str | None) -> None:
        self._log = log
        self._encoding = encoding or "utf-8"
        self._ids: set[str] = set()
        self._latest: dict[int, str] = {}  # By subject, sender and recipient.
        self._correspondents: dict[str, set[str]] = defaultdict(set)
        self._owners: set[str] = set()

    def read(self, path: File) -> str:
        in_drafts = not _UNWANTED.isdisjoint(map(folded, (path.stem, Path(str(path)).parent.name)))
        for number, content in enumerate(_mails(path), 1):
            try:
                self._add(email.message_from_bytes(content), in_drafts)
            except RecursionError:
                raise ReatError(f"mail {number} is nested past the limit") from None
            except ReatError as error:
                raise ReatError(f"mail {number}: {error}") from None
        return "mail"

    def _add(self, mail: Mail, in_drafts: bool) -> None:
        name, sender = next(iter(_addresses(mail, "From")), ("", ""))
        recipients = [address for _, address in _addresses(mail, "To", "Cc")]
        subject = _header(mail, "Subject")
        labels = set(map(folded, _header(mail, "X-Gmail-Labels").split(",")))
        own_id, parent = self._links(mail, subject, sender, recipients[0] if recipients else "")
        if not sender or in_drafts or labels & _UNWANTED:
            reason = DELETED
        elif _is_automatic(mail, sender, subject):
            reason = AUTOMATIC
        else:
            reason = FORWARDED if parent and _FORWARD.match(subject) else ""
        text, quoted = ("", "") if reason else split_reply(self._body(mail), name)
        if not reason:
            for recipient in recipients:
                self._correspondents[sender].add(recipient)
                self._correspondents[recipient].add(sender)
            self._owners.update([sender] * ("sent" in labels))
            self._log.people.names[folded(sender)] = sender
            if parent and parent not in self._ids and quoted and recipients:
                self._log.people.names[folded(recipients[0])] = recipients[0]
                asked = normalise(split_reply(quoted)[0])
                self._keep(Message(asked, folded(recipients[0]), time=QUOTED, id=parent))
        self._ids.add(own_id)
        self._keep(
            Message(
                normalise(text),
                folded(sender),
                time=regex.sub(r" \(.*", "", _header(mail, "Date")),
                id=own_id,
                parent=parent,
                recipients=" ".join(map(folded, recipients)),
                left_out=reason,
            )
        )

    def _keep(self, message: Message) -> None:
        self._log.add(UNTHREADED, message._replace(kind=Kind.MAIL.value))

    def _links(self, mail: Mail, subject: str, sender: str, recipient: str) -> tuple[str, str]:
        """Its id and its parent's. With no such header, "Re:" answers the last of that subject."""
        own_id = "".join(_ID.findall(_header(mail, "Message-ID"))[:1]) or f"#{self._log.entries}"
        parents = _ID.findall(_header(mail, "In-Reply-To"))[:1]
        parents = parents or _ID.findall(_header(mail, "References"))[-1:]
        prefixes = _PREFIXES.match(subject)
        topic = subject[prefixes.end() :] if prefixes else subject
        if prefixes and not parents:
            parents = [self._latest.get(hash((topic, recipient, sender)), f"{own_id} quotes")]
        self._latest[hash((topic, sender, recipient))] = own_id
        return own_id, "".join(parents)

    def _body(self, mail: Mail) -> str:
        parts = sorted(_text_parts(mail), key=lambda part: part.get_content_subtype() == "html")
        for part in parts:
            content = part.get_payload(decode=True)
            assert isinstance(content, bytes)
            charset = part.get_content_charset() or "us-ascii"
            charset = _SUPERSETS.get(charset, charset) or self._encoding
            try:
                text = content.decode(charset)
            except (LookupError, ValueError):
                self._log.account.left_out["mail that is not in its stated charset"] += 1
                continue
            if part.get_content_subtype() == "html":
                text = html_to_text(text)
            elif str(part.get_param("delsp")).lower() == "yes":
                text = regex.sub(r"(?<!^--) \r?\n", "", text, flags=regex.MULTILINE)
            if len(text) > MOST_LINE_CHARACTERS:
                raise ReatError(
                    f"its text is over the limit of {MOST_LINE_CHARACTERS:,} characters"
                )
            if text.strip():
                return text
        return ""

    def name_the_team(self) -> None:
        """The owner of a mailbox deals with the most people. Its domain is the team's."""
        reach = Counter(
            {
                address: len({_party(other, address) for other in met})
                for address, met in self._correspondents.items()
            }
        )
        owners = set(self._owners)
        match reach.most_common(2):
            case [(owner, most), (_, second)] if not owners and most > max(2, second):
                owners = {owner}
        domains = Counter(map(_domain, reach))
        own_domains = {
            domain
            for domain in map(_domain, owners)
            if not _is_shared(domain) and 2 * domains[domain] <= len(reach)
        }
        for address in reach:
            if address in owners or _domain(address) in own_domains:
                self._log.people.roles[folded(address)] = TEAM
                self._log.people.colleagues.add(folded(address))


# What mail programs mean by these labels.
_SUPERSETS = {
    "us-ascii": "",
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "ks_c_5601-1987": "cp949",
}


def _domain(address: str) -> str:
    return address.rpartition("@")[2]


def _is_shared(domain: str) -> bool:
    return domain.partition(".")[0] in _SHARED_DOMAINS


def _party(address: str, seen_from: str) -> str:
    """To a customer, all the people of one company are one party."""
    domain = _domain(address)
    return address if _is_shared(domain) or domain == _domain(seen_from) else domain


def _mails(path: File) -> Iterator[bytes]:
    """`mailbox.mbox` can neither read a packed file nor bound a mail's size."""
    mail, blanks, in_mbox = bytearray(), 0, False
    with open_bytes(path) as file:
        while line := file.readline(1 << 20):
            blanks = blanks + 1 if line.isspace() else 0
            if line.startswith((b"From ", b"\xef")) and _SEPARATOR.match(line[:200]):
                if mail:
                    yield bytes(mail)
                mail, in_mbox = bytearray(), True
            elif mail:
                mail += line[1:] if in_mbox and line.startswith(b">From ") else line
            elif not blanks:
                mail += line.removeprefix(b"\xef\xbb\xbf")
            if len(mail) > MOST_MAIL_BYTES or blanks > MOST_BLANK_LINES:
                raise ReatError(
                    f"a mail is over the limit of {MOST_MAIL_BYTES >> 20} MiB, "
                    f"or of {MOST_BLANK_LINES:,} blank lines in a row"
                )
    if mail:
        yield bytes(mail)


def _raw_headers(mail: Mail, *fields: str) -> list[str]:
    wanted = [name.lower() for name in fields]
    values = (str(value) for name, value in mail.raw_items() if name.lower() in wanted)
    # The parser keeps bytes outside ASCII as surrogates.
    return [value.encode(errors="surrogateescape").decode(errors="ignore") for value in values]


def _decoded(value: str) -> str:
    if "=?" in value[:1000]:
        with suppress(LookupError, ValueError, email.errors.MessageError):
            value = str(make_header(decode_header(value[:1000])))
    return normalise(value)


def _header(mail: Mail, field: str) -> str:
    return _decoded("".join(_raw_headers(mail, field)[:1]))


def _addresses(mail: Mail, *fields: str) -> list[tuple[str, str]]:
    found = getaddresses([value[:10_000] for value in _raw_headers(mail, *fields)], strict=False)
    return [(_decoded(name), address.lower()) for name, address in found if "@" in address]


def _text_parts(mail: Mail) -> Iterator[Mail]:
    """Without attachments, and without attached mails."""
    if mail.get_content_disposition() == "attachment":
        return
    if mail.get_content_maintype() == "multipart" and mail.is_multipart():
        for part in mail.get_payload():
            assert isinstance(part, Mail)
            yield from _text_parts(part)
    elif mail.get_content_type() in ("text/plain", "text/html"):
        yield mail


def _is_automatic(mail: Mail, sender: str, subject: str) -> bool:
    return bool(
        _header(mail, "Auto-Submitted").lower() not in ("", "no")
        or _header(mail, "Precedence").lower() in ("bulk", "junk", "auto_reply")
        or "X-Autoreply" in mail
        or "X-Autorespond" in mail
        or mail.get_content_type() == "multipart/report"
        or _ROBOT.match(sender)
        or _AUTO_SUBJECT.match(subject)
    )
