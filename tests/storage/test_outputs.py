import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from onmt_reat.errors import ReatError
from onmt_reat.storage.commits import commit, finish_commit, start_staging
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.outputs import (
    check_output,
    new_files,
    output_file,
    output_folder,
    working_folder,
)


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_an_input_is_refused_under_any_of_its_names(tmp_path):
    (tmp_path / "in").write_text("x")
    (tmp_path / "soft").symlink_to("in")
    (tmp_path / "hard").hardlink_to(tmp_path / "in")
    for name in ("in", "soft", "hard", "absent/../in"):
        with pytest.raises(ReatError, match="one of the inputs"):
            check_output(tmp_path / name, [None, tmp_path / "in"])


def test_one_run_writes_a_file_and_leaves_no_lock_behind(tmp_path):
    with output_file(tmp_path / "out"), pytest.raises(ReatError, match="another run"):
        output_file(tmp_path / "out").__enter__()
    assert not list(tmp_path.iterdir())


def test_a_lock_holds_while_its_file_is_deleted_and_made_again(tmp_path):
    inside = threading.Lock()

    def take_turns(_):
        for _ in range(100):
            with exclusive(tmp_path / "run", wait=True):
                assert inside.acquire(blocking=False)
                (tmp_path / "work").write_text("x")
                inside.release()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_turns, range(4)))


def test_new_files_appear_together_or_not_at_all(tmp_path):
    with pytest.raises(OSError), new_files(tmp_path / "key", tmp_path / "sheet") as (key, _):
        key.write_text("key")
        raise OSError(errno.ENOSPC, "full")
    assert not list(tmp_path.iterdir())


def test_an_output_folder_replaces_only_its_own_files_and_protects_them(tmp_path):
    out = tmp_path / "out"
    with output_folder(out) as staging:
        (staging / "weights").mkdir()
        (staging / "weights" / "config.json").write_text("1")
        (staging / "old").write_text("1")
    (out / ".gitignore").write_text("mine")
    for name in ("old", "weights/config.json", "weights/new"):
        with pytest.raises(ReatError, match="which REAT wrote"):
            check_output(out / name)
    check_output(out / "replies.txt")
    with pytest.raises(ReatError, match="would replace the input"):
        output_folder(out, [out / "weights" / "config.json"], replace=True).__enter__()

    with output_folder(out, replace=True) as staging:
        (staging / "new").write_text("2")
    assert texts(out).keys() == {".gitignore", ".written-by-reat.json", "new"}
    (out / "old").write_text("mine")
    with pytest.raises(ReatError, match="such as old"):
        output_folder(out, replace=True).__enter__()
    assert list(tmp_path.iterdir()) == [out]


def test_a_working_folder_keeps_the_users_files(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    for text in ("first", "second"):
        with working_folder(tmp_path) as out:
            out.claim("results.json").write_text(text)
            with pytest.raises(ReatError, match="not written by this command"):
                out.claim("report.md")


@pytest.mark.parametrize("moves", range(4))
def test_a_commit_that_is_cut_short_is_finished_later(tmp_path, monkeypatch, moves):
    folder, staging = tmp_path / "folder", tmp_path / "staging"
    start_staging(staging)
    for root, names in ((folder, ("gone", "mine")), (staging, ("new",))):
        for name in ("manifest.json", "both", "sub/file", *names):
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(root.name)
    replace, done = Path.replace, []

    def failing(source, target):
        if target.parent == folder and len(done) == moves:
            raise KeyboardInterrupt
        done.extend([target] * (target.parent == folder))
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        commit(staging, folder, obsolete=["gone", "both"])
    assert (folder / "manifest.json").read_text() == "folder"
    finish_commit(folder)
    staged = dict.fromkeys(["manifest.json", "both", "sub/file", "new"], "staging")
    assert texts(folder) == staged | {"mine": "folder"}
