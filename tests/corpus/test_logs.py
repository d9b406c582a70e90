"""Message logs: products' layouts, sides, threads and times."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest
from exports import as_csv, as_jsonl, as_zip, pairs, pairs_and_account, read, write

from onmt_reat.corpus.formats import json_stream
from onmt_reat.corpus.history import with_history
from onmt_reat.errors import ReatError

# Whether it is from the team, whether it is private, and its text.
TICKET = [
    (False, False, "Is it in stock?"),
    (True, True, "SECRET"),
    (True, False, "Yes & no."),
    (False, False, "When?"),
    (True, False, "Soon."),
    (False, False, "Thanks."),
]
ANSWERS = [("Is it in stock?", "Yes & no."), ("When?", "Soon.")]


def html(text):
    return f"<div><p>{text.replace('&', '&amp;')}</p></div>"


def each(make, start=0):
    return [make(n, *message) for n, message in enumerate(TICKET)][start:]


def iso(minute):
    return f"2025-06-01T10:{minute:02}:00Z"


def intercom_author(team):
    return {"type": "admin" if team else "lead", "id": int(team), "name": "Name"}


INTERCOM = {
    "id": "1",
    "source": {"body": html(TICKET[0][2]), "author": intercom_author(False)},
    "conversation_parts": {
        "conversation_parts": [
            {"part_type": "comment", "body": "SECRET", "created_at": 0, "author": {"type": "bot"}},
            *each(
                lambda n, team, private, text: {
                    "part_type": "note" if private else "assignment" if n == 2 else "comment",
                    "body": html(text),
                    "created_at": n,
                    "author": intercom_author(team),
                },
                start=1,
            ),
        ]
    },
}
ZENDESK = each(
    lambda n, team, private, text: {
        "id": n,
        "type": "Comment",
        "author_id": 70 + team,
        "body": text,
        "html_body": html(text),
        "public": not private,
        "created_at": iso(n),
    }
)
FRESHDESK_TICKET = {"id": 5, "requester_id": 70, "description_text": TICKET[0][2]}
FRESHDESK = each(
    lambda n, team, private, text: {
        "id": n,
        "ticket_id": 5,
        "user_id": 70 + team,
        "body": html(text),
        "body_text": text,
        "incoming": not team,
        "private": private,
        "created_at": iso(n),
    },
    start=1,
)
CHATWOOT = each(
    lambda n, team, private, text: {
        "id": n,
        "conversation_id": 5,
        "content": text,
        "message_type": int(team),
        "private": private,
        "created_at": 100 + n,
        "sender": {"id": 1, "name": "Name", "type": "user" if team else "contact"},
    }
) + [
    {"conversation_id": 5, "content": "SECRET", "message_type": kind, "private": False}
    | {"created_at": 101}
    for kind in (2, 3)
]
HELP_SCOUT = each(
    lambda n, team, private, text: {
        "id": n,
        "type": "note" if private else "message" if team else "customer",
        "state": "published",
        "body": html(text),
        "createdBy": {"id": 70 + team, "type": "user" if team else "customer"},
        "createdAt": iso(n),
    }
)
HELP_SCOUT += [
    HELP_SCOUT[2] | {"id": 9, "state": "draft", "body": "SECRET", "createdAt": iso(9)},
    {"id": 10, "type": "lineitem", "createdBy": {"type": "user"}, "createdAt": iso(10)},
]
HELP_SCOUT_CHAT = {"id": 5, "threads": 8, "type": "email", "createdAt": iso(0)} | {
    "createdBy": {"id": 70, "type": "customer"},
    "_embedded": {"threads": HELP_SCOUT[::-1]},
}


def table(flag, private, public, side="Author Type", sides=("End-user", "Agent")):
    rows = each(lambda n, team, hidden, text: (5, sides[team], (public, private)[hidden], text))
    return as_csv([("Ticket #", side, flag, "Body"), *rows])


DESKS = {
    "intercom.json": {"conversations": [INTERCOM]},
    "intercom.jsonl": as_jsonl([INTERCOM]),
    "zendesk.json": {"comments": ZENDESK, "next_page": None},
    "zendesk.ndjson": as_jsonl([{"id": 5, "description": TICKET[0][2], "comments": ZENDESK}]),
    "freshdesk.json": [FRESHDESK_TICKET | {"conversations": FRESHDESK}],
    "freshdesk.zip": as_zip({"tickets.json": [FRESHDESK_TICKET], "5/replies.json": FRESHDESK}),
    "chatwoot.json": {"meta": {"labels": []}, "payload": CHATWOOT},
    "pages.zip": as_zip({"1.json": {"payload": CHATWOOT[2:]}, "2.json": {"payload": CHATWOOT[:4]}}),
    "helpscout.json": {"_embedded": {"conversations": [HELP_SCOUT_CHAT]}},
    "threads.json": {"_embedded": {"threads": HELP_SCOUT[::-1]}},
    "public.csv": table("Public", "FALSCH", "WAHR"),
    "private.csv": table("is_private", "1.0", ""),
    "internal.csv": table("Internal note?", "Yes", "No", "direction", ("in", "out")),
    "visibility.csv": table("Visibility", "Agents only", "Public", "inbound", ("t", "f")),
    "type.csv": table("message_type", "Internal Note", "Reply", "is_agent", (0, 1)),
    "unheard-of.csv": table("Bucket", "private", "mail", "sender_type", ("Contact", "User")),
    "note.csv": table("note", "true", "false"),
    "flag.csv": table("private_note_flag", "Y", "N"),
    "german.csv": table("Intern", "ja", "nein"),
    "visible.csv": table("visible", 0, 1),
    "published.csv": table("is_published", False, True),
    "channel.csv": table("channel", "internal-note", "private"),
    "audience.csv": table("audience", "agents", "all"),
    "visible-to.csv": table("visible", "Agents only", "Everyone"),
    "readers.csv": table("Readers", "Staff only", "Everyone"),
    "staff-note.csv": table("type", "Staff note", "Email"),
    "osticket.csv": as_csv(
        [
            ("thread_id", "poster", "type", "body"),
            *each(lambda n, team, note, text: (5, team, "N" if note else "MR"[team], text)),
        ]
    ),
    "hubspot.json": {
        "results": each(
            lambda n, team, private, text: (
                {"conversationsThreadId": "5", "createdBy": f"A-{team}", "text": text}
                | {"type": "COMMENT" if private else "MESSAGE", "createdAt": iso(n)}
                | ({} if private else {"direction": "OUTGOING" if team else "INCOMING"})
            )
        )
    },
}


@pytest.mark.parametrize("name", DESKS)
def test_help_desks_give_the_teams_public_replies(tmp_path, name):
    found, account = pairs_and_account(write(tmp_path, name, DESKS[name]))
    assert found == ANSWERS
    assert account.left_out["private note"] == 1


@pytest.mark.parametrize("name", [name for name in DESKS if "json" in name])
def test_a_file_too_large_to_decode_at_once_reads_the_same(tmp_path, monkeypatch, name):
    monkeypatch.setattr(json_stream, "MOST_RECORD_CHARACTERS", 420)
    monkeypatch.setattr(json_stream, "_BLOCK", 7)
    assert pairs(tmp_path, name, DESKS[name]) == ANSWERS


@pytest.mark.parametrize(
    "columns",
    [
        {"conversation": "Ticket #", "speaker": "Author Type", "text": "Body"},
        {"conversation": "1", "speaker": "2", "text": "4"},
    ],
)
def test_naming_the_columns_lets_no_note_through(tmp_path, columns):
    assert pairs(tmp_path, "a.csv", DESKS["public.csv"], columns=columns) == ANSWERS


@pytest.mark.parametrize("role", ["Internal comment", "Agent (private)", "Work note"])
def test_a_role_may_mark_a_note(tmp_path, role):
    rows = each(lambda n, team, note, text: (5, role if note else ("user", "agent")[team], text))
    assert pairs(tmp_path, "a.csv", as_csv([("ticket_id", "role", "text"), *rows])) == ANSWERS


def test_comments_beside_messages_are_notes(tmp_path):
    messages = [{"is_inbound": not team, "text": text} for team, note, text in TICKET if not note]
    record = {"messages": messages, "comments": [{"author": "Kim", "body": "SECRET"}]}
    found, account = pairs_and_account(write(tmp_path, "a.json", record))
    assert found == ANSWERS
    assert account.left_out["private note"] == 1


@pytest.mark.parametrize(("values", "is_named"), [((1, 0), True), ((1, 1), False), ((1, 2), False)])
def test_an_unknown_flag_is_named_and_can_be_declared(tmp_path, values, is_named):
    path = write(tmp_path, "a.csv", table("Backstage", *values))
    remarks = " ".join(pairs_and_account(path)[1].remarks)
    assert ("ignored: 'Backstage'" in remarks) == is_named
    if is_named:
        layout = write(tmp_path, "desk.yaml", "private: {Backstage: [true]}")
        found, account = pairs_and_account(path, layout=layout)
        assert found == ANSWERS
        assert "ignored" not in " ".join(account.remarks)


OWN_LAYOUT = """
messages: file.entries
speaker: by.handle
text: remark
team: {by.camp: [us]}
customer: {by.camp: [them]}
private: {seen: {not: [both]}}
"""
OWN_ENTRIES = each(
    lambda n, team, private, text: {
        "by": {"handle": f"h{team}", "camp": "us" if team else "them"},
        "seen": "one" if private else "both",
        "remark": text,
    }
)


def test_a_declared_layout(tmp_path):
    export = [{"file": {"entries": OWN_ENTRIES}}] * 2
    with pytest.raises(ReatError, match="private notes, with --layout"):
        read(tmp_path, "a.json", export)
    layout = write(tmp_path, "desk.yaml", OWN_LAYOUT)
    assert read(tmp_path, "a.json", export, layout=layout) == [ANSWERS, ANSWERS]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seen", "scene", "'scene', which no record has"),
        ("private", "privat", "'privat' is not a key"),
        ("{seen: {not: [both]}}", "seen", "must be a mapping"),
        ("[us]", "[us", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_layout_is_refused(tmp_path, old, new, cause):
    layout = write(tmp_path, "desk.yaml", OWN_LAYOUT.replace(old, new))
    with pytest.raises(ReatError, match=cause):
        read(tmp_path, "a.json", {"file": {"entries": OWN_ENTRIES}}, layout=layout)


def tickets(*conversations):
    """A capital is a speaker, and a small letter is that speaker's note."""
    rows = [
        (number, letter.upper(), letter.isupper(), f"{letter}{number}")
        for number, speakers in enumerate(conversations)
        for letter in speakers
    ]
    return as_csv([("ticket_id", "author_id", "public", "body"), *rows])


@pytest.mark.parametrize(
    ("conversations", "responses"),
    [
        (["AxXAX", "BYB"], ["X0", "X0", "Y1"]),
        (["AxX", "XBXB"], ["X0", "X1"]),  # The team opens one.
        (["AxXCX", "BD"], ["X0", "X0"]),  # Others are copied in.
    ],
)
def test_a_desk_without_roles(tmp_path, conversations, responses):
    assert [said for _, said in pairs(tmp_path, "a.csv", tickets(*conversations))] == responses


@pytest.mark.parametrize("column", ["ticket_id", "chat_id"])
def test_customers_with_only_names_are_not_taken_for_peers(tmp_path, column):
    rows = [(name, who, f"{who} {n}") for name in "PQR" for n, who in enumerate([name, "Kim"] * 2)]
    content = as_csv([(column, "author", "text"), *rows])
    with pytest.raises(ReatError, match="among 'Kim', .*--responder"):
        read(tmp_path, "a.csv", content)
    found = pairs(tmp_path, "a.csv", content, responders=["kim"])
    assert [said for _, said in found] == ["Kim 1", "Kim 3"] * 3


def test_a_bot_beside_people_and_a_row_with_no_speaker_are_left_out(tmp_path):
    rows = [("customer", "Bo", "a"), ("bot", "Z", "x"), ("agent", "Kim", "b"), ("", "", "y")]
    content = as_csv([("chat", "speaker", "name", "text"), *((1, *row) for row in rows)])
    assert pairs(tmp_path, "a.csv", content) == [("a", "b")]
    assert pairs(tmp_path, "a.csv", content, responders=["agent", "bot"]) == [("a", "x b")]


def test_events_among_turns_are_passed_over(tmp_path):
    events = [{"event": "start"}, {"event": "user", "text": "a"}, {"event": "bot", "text": "b"}]
    assert pairs(tmp_path, "a.json", {"events": events}) == [("a", "b")]


def test_a_log_whose_conversations_are_unclear_is_refused(tmp_path):
    content = as_csv(
        [("order_ref", "time", "role", "text"), (1, 1, "user", "a"), (2, 2, "bot", "b")]
    )
    with pytest.raises(ReatError, match="order_ref.*--conversation-column"):
        read(tmp_path, "a.csv", content)


def test_texts_are_grouped_by_their_two_ends(tmp_path):
    rows = [("A", "Z", "inbound", "a?"), ("B", "Z", "inbound", "b?")]
    rows += [("Z", "A", "outbound-api", "a!"), ("Z", "B", "outbound-api", "b!")]
    content = as_csv([("From", "To", "Direction", "Body"), *rows])
    assert pairs(tmp_path, "a.csv", content) == [("a?", "a!"), ("b?", "b!")]


def slack(ts, user, text, **more):
    return {"type": "message", "ts": f"17.{ts:06}", "user": user, "text": text, **more}


SLACK = {
    "users.json": [{"id": "U1", "real_name": "Kim Lo"}, {"id": "U2", "real_name": "Bo"}],
    "channels.json": [{"id": "C1", "name": "help", "members": ["U1"], "topic": {"value": "x"}}],
    "help/2025-01-01.json": [
        slack(1, "U2", "<@U2> has joined", subtype="channel_join"),
        slack(
            2, "U2", "Where?", thread_ts="17.000002", replies=[{"user": "U1", "ts": "17.000005"}]
        ),
        slack(3, "U3", "Why?", thread_ts="17.000003"),
    ],
    "help/2025-01-02.json": [
        slack(4, "U1", "A &lt; B", thread_ts="17.000003"),
        slack(5, "U1", "<@U2> see <https://example.com|the map>", thread_ts="17.000002"),
        slack(6, "U2", "Found it.", thread_ts="17.000002"),
        slack(7, "B1", "Build passed", bot_id="B1"),
    ],
    "help/list.csv": "an,attachment\nof,pairs\n",
    "__MACOSX/._users.json": b"\0\5",
    "logo.png": b"\x89PNG",
}


@pytest.mark.parametrize("zipped", [False, True])
def test_slack_threads_run_through_the_files_of_an_export(tmp_path, zipped):
    for name, content in SLACK.items():
        write(tmp_path / "export", name, content)
    path = write(tmp_path, "export.zip", as_zip(SLACK)) if zipped else tmp_path / "export"
    found, account = pairs_and_account(path, responders=["Kim Lo"])
    assert found == [("Why?", "A < B"), ("Where?", "[name] see the map")]
    assert "channels.json, help/list.csv" in account.remarks[0]
    assert +account.left_out == {"system notice": 1, "automatic reply": 1}


def discord(number, name, text, to=None, kind="Default"):
    author = {"id": name, "name": name, "discriminator": "0", "isBot": name == "robot"}
    message = {"id": number, "type": kind, "timestamp": iso(number), "content": text}
    return message | {"author": author} | ({"reference": {"messageId": to}} if to else {})


def test_a_reply_in_a_channel_answers_the_message_that_it_names(tmp_path):
    messages = [
        discord(1, "P", "one?"),
        discord(2, "P", "two?"),
        discord(3, "robot", "Level up"),
        discord(4, "Q", "Pinned.", 1, "ChannelPinnedMessage"),
        discord(5, "Q", "one!", 1, "Reply"),
        discord(6, "Q", "two!", 2, "Reply"),
        discord(7, "Q", "<b>more</b>"),
        discord(8, "P", "lost", 99, "Reply"),
    ]
    found = pairs(tmp_path, "a.json", {"channel": {"id": 1}, "messages": messages})
    assert found == [("one?", "one!"), ("two?", "two! <b>more</b>")]


def test_telegrams_whole_account(tmp_path):
    def said(number, user, text):
        message = {"id": number, "type": "message", "date": iso(number), "text": text}
        return message | {"from": f"N{'x' * user}", "from_id": f"user{user}"}

    runs = ["un", {"type": "bold", "text": "real"}]
    chats = [{"id": n, "messages": [said(1, 1, f"{n}?"), said(2, 2, runs)]} for n in (1, 2)]
    export = {"about": "x", "contacts": {"list": [{"first_name": "x"}]}, "chats": {"list": chats}}
    assert read(tmp_path, "result.json", export) == [[("1?", "unreal")], [("2?", "unreal")]]


def test_messengers_bytes_and_notices(tmp_path):
    said = [("P", "Déjà?"), ("Q", "Reacted 😀 to your message"), ("Q", "Oui 😀")]
    messages = [
        {"sender_name": name, "timestamp_ms": n, "content": text.encode().decode("latin-1")}
        for n, (name, text) in enumerate(said)
    ]
    assert pairs(tmp_path, "a.json", {"messages": messages[::-1]}) == [("Déjà?", "Oui 😀")]


@pytest.mark.parametrize("seed", range(5))
def test_any_forest_in_any_order_gives_its_edges(tmp_path, seed):
    rng = random.Random(seed)
    parents = {n: rng.choice([None, *range(1, n)][-6:] + [None]) for n in range(1, 60)}
    is_company = {}
    for n, parent in parents.items():
        is_company[n] = bool(parent) and not is_company[parent]
    rows = [(n, f"u{n}", not is_company[n], f"@u t{n}", p and f"{p}.0") for n, p in parents.items()]
    rng.shuffle(rows)
    header = ("tweet_id", "author_id", "inbound", "text", "in_response_to_tweet_id")
    conversations = read(tmp_path, "a.csv", as_csv([header, *rows]))

    def line(n):
        return [*line(parents[n]), f"t{n}"] if n else []

    expected = [("\t".join(line(parents[n])[-3:]), f"t{n}") for n in parents if is_company[n]]
    found = [pair for thread in conversations for pair in with_history(thread, 2)]
    assert sorted(found) == sorted(expected)


def test_a_very_long_conversation_loses_only_the_pair_between_its_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("onmt_reat.corpus.formats.log.MOST_MESSAGES_AT_ONCE", 3)
    messages = [discord(n, "PQ"[n % 2], str(n)) for n in range(1, 6)]
    assert pairs(tmp_path, "a.json", messages) == [("1", "2"), ("2", "3"), ("4", "5")]


def test_replies_in_a_circle_end(tmp_path):
    rows = [("id", "parent_id", "author", "text"), (1, 2, "P", "a"), (2, 1, "Q", "b")]
    assert len(pairs(tmp_path, "a.csv", as_csv(rows))) == 1


def in_order(tmp_path, times):
    """The texts are the places in `times`, and everyone is a peer."""
    rows = [(1, time, f"P{'x' * n}", n) for n, time in enumerate(times)]
    found = pairs(tmp_path, "a.csv", as_csv([("chat", "timestamp", "speaker", "text"), *rows]))
    return [int(found[0].message), *(int(pair.response) for pair in found)]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%dT%H:%M:%S%z", "%a %b %d %H:%M:%S %z %Y", "%d/%m/%Y %H:%M %z"),
        *("%m/%d/%y %I:%M %p GMT%:z", "%d.%m.%Y %H:%M %z", "%Y/%m/%d %H:%M %z"),
        *("%d %b %Y %H:%M %z", "%Y年%m月%d日 %H:%M %z"),
    ],
)
def test_times_are_ordered_across_zones_and_months(tmp_path, form):
    rng = random.Random(form)
    hours = rng.sample(range(120), 30)
    start = datetime(2025, 1, 30, tzinfo=UTC)
    moments = [
        (start + timedelta(hours=h)).astimezone(timezone(timedelta(hours=rng.randint(-9, 9))))
        for h in hours
    ]
    found = in_order(tmp_path, [moment.strftime(form) for moment in moments])
    assert found == sorted(range(30), key=hours.__getitem__)


@pytest.mark.parametrize(
    ("times", "order"),
    [
        (["02/01/2025 9:00", "01/02/2025 9:00", "03/02/2025 9:00"], [0, 1, 2]),
        (["01/02/2025 9:00", "02/01/2025 9:00", "03/02/2025 9:00"], [0, 1, 2]),
        (["01/02/2025 9:30", "01/02/2025 9:00", "01/02/2025 9:45"], [1, 0, 2]),
        (["23:55", "00:05", "00:07"], [0, 1, 2]),
        (["2025-01-01 10:00 PST", "2025-01-01 12:00 EST"], [1, 0]),
    ],
)
def test_the_files_order_stays_only_where_times_do_not_tell(tmp_path, times, order):
    assert in_order(tmp_path, times) == order
