from pathlib import Path

import pytest
import torch

from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.formats import Format
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.tensors import TensorFile, save_tensors

NOTE = Format("note")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def failing():
        yield "new"
        raise OSError("disk full")

    write_lines(tmp_path / "file", ["old"])
    with pytest.raises(OSError, match="disk full"):
        write_lines(tmp_path / "file", failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n"]


def test_a_write_keeps_the_files_link_and_permissions(tmp_path):
    (tmp_path / "file").touch(mode=0o600)
    (tmp_path / "link").symlink_to("file")
    write_lines(tmp_path / "link", ["new"])
    assert (tmp_path / "file").read_text() == "new\n"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_tensors_and_header_come_back(tmp_path):
    shared = torch.arange(4.0)
    save_tensors(tmp_path / "file", NOTE, {"a.x": shared, "b.x": shared}, {"text": "你好"})
    file = TensorFile(tmp_path / "file", NOTE)
    assert file.header == {"text": "你好"}
    torch.testing.assert_close(file.tensors("b."), {"x": shared})


def test_other_files_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "file"
    for kind, cause in (
        (Format("note", (dict.clear,)), "upgrade onmt-reat"),
        (Format("x"), "not a REAT note"),
    ):
        save_tensors(path, kind, {"x": torch.ones(99)})
        with pytest.raises(ReatError, match=cause):
            TensorFile(path, NOTE)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ReatError, match="truncated"):
        TensorFile(path, NOTE)


def test_one_run_at_a_time(tmp_path):
    with exclusive(tmp_path / "run"), pytest.raises(ReatError, match="another run"):
        exclusive(tmp_path / "run").__enter__()
    with exclusive(tmp_path / "run"):
        pass


def test_a_file_behind_a_descriptor_is_added_to_and_not_replaced(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        write_lines(Path(f"/dev/fd/{log.fileno()}"), ["reply"])
    assert (tmp_path / "log").read_text() == "earlier\nreply\n"
