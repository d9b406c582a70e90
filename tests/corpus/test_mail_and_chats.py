import gzip
import mailbox
import textwrap
from email.message import EmailMessage

import pytest
from exports import as_csv, as_zip, pairs, pairs_and_account, read, write

from onmt_reat.corpus.formats.markup import MARKUPS
from onmt_reat.corpus.formats.quoting import split_reply
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

DESK = "Kim Lo <help@shop.example>"


def mail(number, sender, to, body, parent=None, subtype="plain", charset="utf-8", **headers):
    message = EmailMessage()
    message["From"], message["To"] = sender, to
    message["Subject"] = headers.pop("Subject", "Re: Order" if parent else "Order")
    message["Date"] = f"Mon, 02 Jun 2025 10:{number:02}:00 +0000"
    message["Message-ID"] = f"<{number}@mail.example>"
    if parent:
        message["In-Reply-To"] = f"<{parent}@mail.example>"
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(body, subtype=subtype, charset=charset)
    return message


WROTE = "On Mon, 2 Jun 2025 at 10:01, Bo <bo@one.example> wrote:"
MAILS = [
    mail(1, "bo@one.example", DESK, "Où?\nFrom here on.\n\nThanks,\nBo", charset="iso-8859-1"),
    mail(2, DESK, "bo@one.example", "We got it.", 1, Auto_Submitted="auto-replied"),
    mail(3, DESK, "boss@shop.example", "SECRET", 1),
    mail(4, "boss@shop.example", DESK, "SECRET", 3),
    mail(5, DESK, "bo@one.example", f"<p>Here.</p>{WROTE}<blockquote>Où?</blockquote>", 1, "html"),
    mail(6, "bo@one.example", DESK, "When?\n\n> Here.", 5),
    mail(7, "lee@shop.example", "bo@one.example", "Now.\n-- \nLee", 6),
    mail(8, DESK, "courier@two.example", "SECRET", 6, Subject="Fwd: Order"),
    mail(9, DESK, "bo@one.example", "SECRET", 6, X_Gmail_Labels="Drafts"),
    mail(11, DESK, "al@three.example", "Red.\n\n> Which colour?", 10),
    mail(12, "cy@four.example", DESK, "Anyone?"),
]
MAILS[6].add_attachment("SECRET", filename="notes.txt")
ANSWERS = [("Où? From here on.", "Here."), ("When?", "Now."), ("Which colour?", "Red.")]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("form", ["mbox", "gzip", "maildir", "zip"])
def test_mail_gives_the_teams_own_words_to_customers(tmp_path, form, step):
    path = tmp_path / "mail"
    box = mailbox.Maildir(path) if form == "maildir" else mailbox.mbox(path)
    for message in MAILS[::step]:
        box.add(bytes(message))
    box.close()
    if form == "gzip":
        path = write(
            tmp_path, "a.mbox.gz", gzip.compress(path.read_bytes().replace(b"\n", b"\r\n"))
        )
    elif form == "zip":
        files = {f"{n}.eml": bytes(message) for n, message in enumerate(MAILS[::step])}
        path = write(tmp_path, "a.zip", as_zip(files))
    found, account = pairs_and_account(path)
    assert sorted(found) == sorted(ANSWERS)
    assert account.left_out["mail within the team"] == 2


@pytest.mark.parametrize(
    "tail",
    [
        "",
        f"\n\n{WROTE}\n> Old",
        f"\n\n{WROTE.replace(' <', chr(10) + '<')}\n\n> Old",
        f"\n\n{WROTE}\nOld",
        "\n\nAm 02.06.2025 um 10:01 schrieb Bo:\n> Alt",
        "\n\n-----Original Message-----\nFrom: Bo\nSent: Monday\n\nOld",
        "\n\nFrom: Bo <bo@one.example>\nSent: Monday\nTo: Kim\n\nOld",
        "\n\nBest regards,\nKim Lo\nShop Ltd.",
        "\n\nCheers\nKim",
        "\n\nKim Lo\nHead of Care | Shop",
        "\n\nMit freundlichen Grüßen\nK. Lo",
        "\n\nSent from my iPhone",
        "\n\nThis email is confidential and meant for you alone.",
    ],
)
def test_quotes_and_signatures_go_and_the_rest_stays(tail):
    own = "Hello,\nThank you,\nthat helps.\nThank you, Bo is right.\n"
    own += "On Monday we need:\n- a box\nWarning: the mail is slow."
    assert split_reply(own + tail, "Kim Lo")[0] == own


@pytest.mark.parametrize(
    ("markup", "text", "shown"),
    [
        ("html", "<ul><li>a</li><li>b<b>c</b></li></ul><style>p{}</style>d<br>e", "a bc d e"),
        ("html", "1 < 2 &amp; <you> ?a=1&copy=2", "1 < 2 & <you> ?a=1&copy=2"),
        ("whole-html", "Write <b>x</b> or &amp;", "Write <b>x</b> or &amp;"),
        ("whole-html", "<p>a&nbsp;b</p>", "a b"),
    ],
)
def test_html_becomes_text(markup, text, shown):
    assert normalise(MARKUPS[markup](text)) == shown


@pytest.mark.parametrize(
    "start",
    [
        "6/2/25, 9:05\u202fAM - ",
        "02.06.25, 09:05 - ",
        "02/06/2025 09:05 - ",
        "2/6/25, 9:05 p.\u00a0m. - ",
        "2025/6/2 下午9:05 - ",
        "[02/06/2025, 09:05:11] ",
        "[6/2/25, 9:05:11\u202fPM] ",
        "\u200e[02.06.25, 09.05.11] ",
    ],
)
def test_whatsapp(tmp_path, start):
    entries = [
        "Club: \u200eMessages and calls are end-to-end encrypted.",
        'Bo changed the subject to "Plan: June"',
        "Bo: Bring:\n\nrope",
        "\u202a+44 7700 900123\u202c: \u200eimage omitted",
        "Kim: <Medien ausgeschlossen>",
        "Kim: \u200e<attached: 01-PHOTO.jpg>",
        "Kim: IMG-1.jpg (file attached)\nThis one?",
        "Bo: \u200eThis message was deleted.",
        "Bo: Yes: that. \u200e<This message was edited>",
    ]
    content = "".join(f"{start}{entry}\r\n" for entry in entries)
    packed = as_zip({"_chat.txt": content, "01-PHOTO.jpg": b"\xff\xd8"})
    assert pairs(tmp_path, "chat.zip", packed) == [
        ("Bring: rope", "This one?"),
        ("This one?", "Yes: that."),
    ]


@pytest.mark.parametrize(
    ("customer", "agent"),
    [
        ("Customer: ", "Agent: "),
        ("USER:\t", "ASSISTANT:\t"),
        ("[10:02] Bo (Visitor): ", "[10:03] Kim Lo (Agent): "),
        ("(10:02:11 AM) Visitor 8812: ", "(10:03:00 AM) Kim: "),
        ("**Customer:** ", "**Agent Kim:** "),
        ("客户：", "客服："),
        ("Q: ", "A: "),
        ("[Customer] ", "[Agent] "),
        ("Customer> ", "Agent> "),
        ("10:02 Customer - ", "10:03 Kim (Agent) - "),
        ("[02/06/2025 10:02] Customer: ", "[02/06/2025 10:03] Agent: "),
    ],
)
@pytest.mark.parametrize(("gap", "divider"), [("\n", "\n\n"), ("\n\n", "\n\n=== Chat 2 ===\n\n")])
def test_transcripts(tmp_path, customer, agent, gap, divider):
    first = [f"{customer}Where?", "Internal note: SECRET\nSECRET", f"{agent}Here.\nStep 1: look."]
    first += ["*** Kim left the chat ***", f"{customer}Bye."]
    second = [f"{agent}Welcome.", f"{customer}When?", f"{agent}Now."]
    content = "Date: 2 June\n" + gap.join(first) + divider + gap.join(second)
    assert read(tmp_path, "a.txt", content) == [
        [("Where?", "Here. Step 1: look.")],
        [("When?", "Now.")],
    ]


@pytest.mark.parametrize(
    "label", ["Internal comment:", "[Internal note]", "Kim (private comment):", "Staff note -"]
)
def test_a_transcripts_notes(tmp_path, label):
    content = f"Customer: Where?\nAgent: Here.\n{label} SECRET\nAgent: Look - it is red.\n"
    assert pairs(tmp_path, "a.txt", content) == [("Where?", "Here. Look - it is red.")]


def test_transcripts_in_cells(tmp_path):
    content = as_csv([("id", "Transcript"), *((n, f"Customer: q{n}\nAgent: a{n}") for n in (1, 2))])
    assert pairs(tmp_path, "a.csv", content) == [("q1", "a1"), ("q2", "a2")]


@pytest.mark.parametrize("width", [45, 72, 100])
def test_wrapped_prose_is_refused(tmp_path, width):
    paragraph = "A tide pool holds more life than its size suggests, and it rewards patience. " * 5
    content = "\n\n".join([textwrap.fill(paragraph, width)] * 3)
    with pytest.raises(ReatError, match="prose, not a conversation"):
        read(tmp_path, "a.txt", content)
    assert read(tmp_path, "a.txt", content, format="dialogues")


def test_posts_of_one_length_are_not_prose(tmp_path):
    assert len(read(tmp_path, "a.txt", f"{'好' * 140}\n是\n\n" * 5)) == 5
