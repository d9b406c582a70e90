import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile

import openpyxl
import pytest
from compression import zstd
from exports import as_csv, as_jsonl, pairs, read
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

import toy

PAIRS = [('say "hi', "NA"), ("007", "two words, three; four"), ("null", "你好")]
TSV = "".join(f"{message}\t{response}\n" for message, response in PAIRS)


def as_xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


HEADED = [("message", "response"), *PAIRS]
BROKEN = [(message, response.replace(" ", "\r\n", 1)) for message, response in PAIRS]
RECORDS = [{"id": 1, "Question": message, "Answer": response} for message, response in PAIRS]
SAME_PAIRS = {
    "clean.tsv": TSV,
    "no-suffix": TSV,
    "windows.tsv": "\ufeff" + TSV.replace("\n", "\r\n"),
    "unended.tsv": TSV.rstrip(),
    "padded.tsv": TSV.replace("\n", "\t\t\n\n\t\n"),
    "lone-cr.tsv": TSV.replace(" ", "\r"),
    "separator.tsv": TSV.replace(" ", "\u2028"),
    "titled.tsv": "Our chats\n\n" + TSV,
    "excel.tsv": as_csv(BROKEN, delimiter="\t"),
    "all-quoted.tsv": as_csv(HEADED, delimiter="\t", quoting=csv.QUOTE_ALL),
    "packed.tsv.gz": gzip.compress(TSV.encode()),
    "packed.tsv.bz2": bz2.compress(TSV.encode()),
    "packed.TSV.xz": lzma.compress(TSV.encode()),
    "packed.tsv.zst": zstd.compress(TSV.encode()),
    "bare.csv": as_csv(PAIRS),
    "headed.csv": as_csv(HEADED),
    "joined.csv": as_csv(HEADED[:2]) + "\ufeff" + as_csv([HEADED[0], *PAIRS[1:]]),
    "semicolons.csv": as_csv(BROKEN, delimiter=";"),
    "declared.csv": "sep=|\n" + as_csv(PAIRS, delimiter="|"),
    "report.csv": as_csv(
        [("Export", "May"), (), ("No", " REPLY", "Post"), *((1, r, m) for m, r in PAIRS)]
    ),
    "book.xlsx": as_xlsx(chats=[("Our chats",), (), *HEADED]),
    "notes.xlsx": as_xlsx(notes=[("Read", "me")], chats=HEADED),
    "coloured.tsv": TSV.replace("NA", "\x1b[1;32mNA\x1b[0m"),
    "bare.xlsx": as_xlsx(chats=BROKEN),
    "records.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"tags": ["x"], "data": RECORDS, "more": {"a": 1}}),
    "records.jsonl": "\ufeff" + as_jsonl(RECORDS) + "\n",
    "items.jsonl": as_jsonl(record | {"items": [1]} for record in RECORDS),
    "by-r.tsv": as_csv(HEADED, delimiter="\t", quoting=csv.QUOTE_ALL).replace('"NA"', "NA"),
    "table.txt": as_csv([HEADED[0], (), *PAIRS]),
    "lists.json": json.dumps(PAIRS),
    "lists.txt": as_jsonl(PAIRS),
    "eou.txt": "".join(f"{m} __eou__ {r} __eou__\n" for m, r in PAIRS),
    "subtitles.conv": "".join(f"E\nM {m}\r\nM {r}\n" for m, r in PAIRS),
    "dialogues.txt": "".join(f"{m}\n{r}\n \n\n" for m, r in PAIRS),
}


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_ways_to_save_the_same_pairs(tmp_path, name):
    assert pairs(tmp_path, name, SAME_PAIRS[name]) == PAIRS


@pytest.mark.parametrize(
    "rows",
    [
        [('"Hi"', "there"), ("a", "b")],
        [("a", '"one'), ("b", 'two"')],
        [('"Well, no"', "Yes, sir")],
        [('"', '""'), ('5" wide', '"so" so')],
    ],
)
def test_quotes_that_were_typed_into_a_tsv_stay(tmp_path, rows):
    assert pairs(tmp_path, "a.tsv", "".join(f"{m}\t{r}\n" for m, r in rows)) == rows


texts = st.text('ab ,;"\n|é😞', max_size=9).map(lambda text: f"x{text}")


@given(
    st.lists(st.tuples(texts, texts), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, delimiter, quote_all):
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    content = as_csv([HEADED[0], *rows], delimiter=delimiter, quoting=quoting)
    expected = [tuple(map(normalise, row)) for row in rows]
    assert pairs(tmp_path_factory.getbasetemp(), "any.csv", content) == expected


@given(
    st.lists(st.lists(st.text(st.characters(codec="utf-8")), min_size=2, max_size=2)), st.booleans()
)
def test_any_text_in_json_comes_back(tmp_path_factory, rows, as_lines):
    rows = [["first", "pair"], *rows]
    content = as_jsonl(rows) if as_lines else json.dumps(rows)
    expected = [tuple(map(normalise, row)) for row in rows]
    assert pairs(tmp_path_factory.getbasetemp(), "any.json", content) == expected


@pytest.mark.parametrize("name", SAME_PAIRS)
@given(place=st.integers(0, 9999), damage=st.binary(max_size=3), lost=st.sampled_from([0, 1, 9999]))
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path_factory, name, place, damage, lost):
    content = SAME_PAIRS[name]
    content = content if isinstance(content, bytes) else content.encode()
    place %= len(content)
    try:
        found = pairs(
            tmp_path_factory.getbasetemp(), name, content[:place] + damage + content[place + lost :]
        )
    except ReatError as error:
        assert name in str(error)
        assert "\n" not in str(error)
    else:
        assert all(normalise(text) == text for pair in found for text in pair)


CHAT = [
    ("system", "Be brief."),
    ("user", "Hi."),
    ("user", "Anyone?"),
    ("assistant", None),
    ("tool", "lookup"),
    ("assistant", "Here."),
    ("user", "Bye."),
    ("assistant", "Bye!"),
]
ANSWERS = [("Hi. Anyone?", "Here."), ("Bye.", "Bye!")]
SHAREGPT = {"user": "human", "assistant": "gpt", "tool": "observation", "system": "system"}
OPENAI = [{"role": role, "content": text} for role, text in CHAT]
LOG = [
    (chat, turn, f"{role.title()}:", text)
    for turn, (role, text) in enumerate(CHAT)
    for chat in (7, 8)
]
LOG_HEADER = ("Conversation ID", "turn", "speaker", "message")
SAME_ANSWERS = {
    "openai.jsonl": as_jsonl([{"messages": OPENAI}] * 2),
    "bare.jsonl": as_jsonl([OPENAI] * 2),
    "parts.json": json.dumps(
        [{"messages": [{"role": r, "content": [{"type": "text", "text": t}]} for r, t in CHAT]}] * 2
    ),
    "sharegpt.json": json.dumps(
        [{"id": 1, "conversations": [{"from": SHAREGPT[r], "value": t} for r, t in CHAT]}] * 2
    ),
    "interleaved.csv": as_csv([LOG_HEADER, *LOG]),
    "newest-first.xlsx": as_xlsx(log=[LOG_HEADER, *LOG[::-1]]),
    "commented.csv": as_csv([(*LOG_HEADER, "comment"), *((*row, "fine") for row in LOG)]),
    "by-minute.csv": as_csv(
        [
            ("chat", "time", "sender", "text"),
            *((c, f"1/2/2024 9:0{n // 2}", s, t) for c, n, s, t in LOG[::-1]),
        ]
    ),
    "log.json": json.dumps([dict(zip(LOG_HEADER, row, strict=True)) for row in LOG]),
}


@pytest.mark.parametrize("name", SAME_ANSWERS)
def test_only_the_answering_side_responds(tmp_path, name):
    assert read(tmp_path, name, SAME_ANSWERS[name]) == [ANSWERS, ANSWERS]


@pytest.mark.parametrize(
    ("speakers", "responders", "expected"),
    [
        ("A B A", [], ["01", "12"]),
        ("A B A", ["a"], ["12"]),
        ("customer B customer", [], ["01"]),
        ("Customer1 Agent1 Customer1", [], ["01"]),
        ("customer note B", [], ["02"]),
        ("A agent A", [], ["01"]),
        ("user system user", ["system"], ["01"]),
    ],
)
def test_who_answers_in_a_chat_log(tmp_path, speakers, responders, expected):
    content = as_csv((1, name, turn) for turn, name in enumerate(speakers.split()))
    columns = {"conversation": "1", "speaker": "2", "text": "3"}
    found = pairs(tmp_path, "a.csv", content, columns=columns, responders=responders)
    assert ["".join(pair) for pair in found] == expected


@pytest.mark.parametrize(
    ("name", "content", "cause", "remedy"),
    [
        ("a.tsv", TSV.encode("gb18030"), "not UTF-8 text.*--encoding", {"encoding": "gb18030"}),
        ("a.tsv", TSV.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        ("a.json", json.dumps(PAIRS).encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        ("a.txt", as_csv(PAIRS), "--format", {"format": "csv"}),
        ("a.xlsx", as_xlsx(notes=[("x", "y")], chats=PAIRS), "--sheet", {"sheet": "chats"}),
        (
            "a.csv",
            as_csv([("x", "In", "Out"), *((1, *pair) for pair in PAIRS)]),
            "--message-column",
            {"columns": {"message": "in", "response": "OUT"}},
        ),
        (
            "a.json",
            json.dumps([{"question": m, "query": "", "output": r} for m, r in PAIRS]),
            "'question' or 'query'",
            {"columns": {"message": "question"}},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "-",
)
def test_a_refusal_names_the_option_that_helps(tmp_path, name, content, cause, remedy):
    with pytest.raises(ReatError, match=cause):
        read(tmp_path, name, content)
    assert pairs(tmp_path, name, content, **remedy) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", "a\tb\nno tab\nc\td\n", "line 2 has too few columns"),
        ("a.tsv", "id\tmessage\treply\tday\n1\thi\nthere\tok\t5\n", "line 2 has too few"),
        ("a.csv", "role,content\nsystem,a\nuser,b\nassistant,c\n", "holds speakers"),
        ("a.csv", 'a,b\n"c,d\n' + ("e" * 9000 + "\n") * 150, "line 2 has a quote"),
        ("a.tsv", 'a\t"b\n' + "e\n" * 200_000, "line 2 has too few"),
        ("a.json", '{"train": [["a", "b"]]}', "several splits"),
        ("a.tsv", "a\tb\nc\td\ne\tf\tg\n", "line 3 has 3 columns"),
        ("a.tsv", "a\tb\rc\td\r", "CR alone"),
        ("a.tsv", "a\tb\n".encode("utf-16-le"), "--encoding"),
        ("a.csv", 'a,b\nc,"d\ne,f\n', "line 2 has a quote"),
        ("a.csv", "a,b;c\nd,e;f\n", "--delimiter"),
        ("posts", "post-1\ta\npost-2\tb\npost-3\tc\n", "holds ids"),
        ("a.csv", "chat,speaker,text\n1,user,a\n1,bot,b\n1,B,c\n", "--responder"),
        ("a.jsonl", '["a", "b"]\n["c", ', "not valid JSON, line 2"),
        ("a.json", '[{"x": 1}]', r"record 1: .*the keys \['x'\]"),
        ("a.tsv.gz", gzip.compress(b"a\tb\n" * 99)[:-9], "truncated"),
        ("a.tar.gz", "", "is an archive"),
        ("a.zip", "", "not a zip"),
        ("a.xlsx", "a,b", "not an .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "-",
)
def test_ambiguous_and_bad_files_are_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ReatError, match=cause):
        read(tmp_path, name, content)


def test_aligned_files(tmp_path):
    source = Source(tmp_path / "src", tmp_path / "tgt")
    source.path.write_text("a\n\nc\td\n\n")
    source.responses.write_text("x\ny\nz\n")
    assert source.read() == [[("a", "x")], [("", "y")], [("c d", "z")]]
    source.path.write_text("repos-post-1\ta\nrepos-post-1\ta\nrepos-post-2\tb\n")
    source.responses.write_text("repos-cmnt-1\tx\nrepos-cmnt-2\ty\n")
    with pytest.raises(ReatError, match="has 3 lines but .* has 2"):
        source.read()
    source.responses.write_text("repos-cmnt-1\tx\nrepos-cmnt-2\ty\nrepos-cmnt-3\tz\n")
    assert source.read() == [[("a", "x")], [("a", "y")], [("b", "z")]]
    source.responses.write_text("repos-cmnt-1\tx\nrepos-cmnt-2 y\nrepos-cmnt-3\tz\n")
    with pytest.raises(ReatError, match="line 2: expected ID<TAB>text"):
        source.read()


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "bomb.tsv.gz").write_bytes(gzip.compress(b"a\tb\n" * 4_000_000) * 500)
    (tmp_path / "deep.json").write_bytes(b"[" * 5_000_000)
    (tmp_path / "string.json").write_bytes(b'[["' + b"a" * 40_000_000)
    with (tmp_path / "line.tsv").open("wb") as file:
        file.write(b"a" * 2_000_000)
        file.truncate(4 << 30)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 40_000_000)
    script = """if True:
        import pathlib, resource
        from onmt_reat.corpus.reading import ReatError, Source
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)
        for path in pathlib.Path().iterdir():
            try:
                Source(path).read()
            except ReatError as error:
                print(error)
    """
    result = toy.run("python", "-c", script, cwd=tmp_path)
    assert ["limit" in line for line in result.stdout.splitlines()] == [True] * 5, result
