import gzip
import logging
from dataclasses import asdict

import pytest
from exports import as_csv, as_zip, read, write

from onmt_reat.cli.main import main
from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.reading import Source
from onmt_reat.errors import ReatError
from onmt_reat.workflows.prepare_settings import PrepareSettings

import toy

LOG = as_csv(
    [
        ("ticket_id", "role", "private", "text"),
        (1, "customer", 0, "Write to bo@example.com"),
        (1, "agent", 1, "SECRET"),
        (1, "agent", 0, "I have written to you there."),
        (2, "customer", 0, "Open?"),
        (2, "agent", 0, "Yes"),
    ]
)


@pytest.fixture(autouse=True)
def _own_logger(monkeypatch):
    monkeypatch.setattr(logging.getLogger("onmt_reat"), "handlers", [])


def test_preview_prints_the_account_of_prepare(tmp_path, capsys, caplog):
    path = write(tmp_path, "log.csv", LOG)
    main(["preview", str(path)])
    shown, previewed = capsys.readouterr().out, list(caplog.messages)
    for fact in (
        "team: 'agent'",
        "private note: 1",
        "email: 1",
        "words): 1",
        "[email]  ->  I have",
    ):
        assert fact in shown
    assert "SECRET" not in shown
    caplog.clear()
    read_clean([Source(path)], asdict(PrepareSettings()))
    assert caplog.messages == previewed
    assert list(tmp_path.iterdir()) == [path]


def test_preview_loads_no_slow_library(tmp_path):
    script = """if True:
        import sys
        from onmt_reat.cli.main import main
        main(["preview", "log.csv"])
        print({"torch", "numpy", "jnius", "pyarrow", "openpyxl"} & set(sys.modules))
    """
    write(tmp_path, "log.csv", LOG)
    assert toy.run("python", "-c", script, cwd=tmp_path).stdout.endswith("set()\n")


def test_mails_that_are_given_one_by_one_form_threads(tmp_path, capsys):
    asked = "From: bo@one.example\nTo: kim@shop.example\nSubject: Size\n\nDoes it fit?"
    said = "From: kim@shop.example\nTo: bo@one.example\nSubject: RE: Size\n\nIt fits most doors."
    main(["preview", str(write(tmp_path, "1.eml", asked)), str(write(tmp_path, "2.eml", said))])
    assert "Does it fit?  ->  It fits most doors." in capsys.readouterr().out


def test_a_prepared_folder_beside_the_export_is_not_read(tmp_path):
    for name in ("log.csv", "data/train.csv", "data/test.csv", "data/ranker.safetensors"):
        write(tmp_path, name, LOG)
    assert Source(tmp_path).read() == Source(tmp_path / "log.csv").read()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.tsv.gz", lambda: gzip.compress(b"\n" * 30_000_000, 1), "limit of 10 lines"),
        ("a.zip", lambda: as_zip({"a.txt": b"\n" * 3_000_000}), "limit of 10 lines"),
        ("a.mbox", lambda: b"\n" * 1_100_000, "blank lines in a row"),
        ("a.conv", lambda: b"\n" * 1_100_000, "blank lines in a row"),
        ("a.zip", lambda: as_zip({f"{n}.csv": b"a" * 9_000_000 for n in range(4)}), "200 times"),
        ("a.zip", lambda: as_zip({"train.csv": LOG, "test.csv": LOG}), "several splits"),
        ("a.zip", lambda: as_zip({"a.csv": LOG, "b.json": "[{"}), r"a.zip/b.json: not valid JSON"),
        ("a.zip", lambda: as_zip({"a.png": b""}), "holds no conversations"),
    ],
    ids=range(8),
)
def test_limits_and_damage_in_packed_files(tmp_path, name, make, cause):
    with pytest.raises(ReatError, match=cause):
        read(tmp_path, name, make())
