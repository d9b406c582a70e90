import gzip

import pytest

from onmt_reat.corpus.reading import PairSource
from onmt_reat.errors import ReatError

PAIRS = [('say "hi', "NA"), ("007", "two words")]
CLEAN = 'say "hi\tNA\n007\ttwo words\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\t\t\n"),
        CLEAN.replace(" ", "\r"),
        CLEAN.replace(" ", "\u2028"),
    ],
)
def test_ways_to_save_the_same_pairs(tmp_path, content):
    (tmp_path / "a.tsv").write_bytes(content.encode())
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(content.encode()))
    assert PairSource(tmp_path / "a.tsv").read() == PAIRS
    assert PairSource(tmp_path / "a.tsv.gz").read() == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", b"a\tb\nno tab\n", "line 2: no tab"),
        ("a.tsv", b"a\tb\tc\n", "line 1: more than two columns"),
        ("a.tsv", "é\tb".encode("latin-1"), "not UTF-8"),
        ("a.tsv.gz", gzip.compress(b"a\tb\n" * 99)[:-9], "truncated"),
        ("a.tsv.gz", b"a\tb\n", "not a gzip file"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ReatError, match=cause):
        PairSource(tmp_path / name).read()


def test_aligned_files_must_have_equal_length(tmp_path):
    source = PairSource(tmp_path / "src", tmp_path / "tgt")
    source.path.write_text("a\n\nc\td\n")
    source.responses.write_text("x\ny\nz\n")
    assert source.read() == [("a", "x"), ("", "y"), ("c d", "z")]
    source.responses.write_text("x\ny\n")
    with pytest.raises(ReatError, match="has 3 lines but .* has 2"):
        source.read()
