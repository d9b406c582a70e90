"""The files in a folder or a zip."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import regex

from onmt_reat.corpus.files import File, check_expansion, content_suffix
from onmt_reat.errors import ReatError

_ATTACHMENT_FOLDERS = {"attachments", "files", "media", "photos", "__uploads"}
_SPLIT = regex.compile(r"(?<![a-z])(train|test|valid|validation|dev)(?![a-z])")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    ValueError,
)


def members(
    path: Path, is_text: Callable[[File], bool], stack: ExitStack
) -> tuple[list[File], int]:
    """Those that may hold conversations, in order of name, and the number of the others."""
    chosen: list[File] = []
    others = 0
    for file in _walk(path) if path.is_dir() else [path]:
        if file.suffix.lower() == ".zip":
            inside, skipped = _unzip(file, is_text, stack)
            chosen += inside
            others += skipped
        elif is_text(file) and not _is_attachment(file.relative_to(path).parts):
            chosen.append(file)
        else:
            others += 1
    start = len(str(path))
    splits = {name for file in chosen for name in _SPLIT.findall(str(file)[start:].lower())}
    if "train" in splits and len(splits) > 1:
        raise ReatError(f"{path} holds several splits: give each split's files by name")
    return chosen, others


def _in_order(name: str) -> list[str]:
    """`message_2` before `message_10`."""
    return [part.zfill(20) if part.isdecimal() else part for part in regex.split(r"(\d+)", name)]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _is_attachment(parts: tuple[str, ...]) -> bool:
    return not _ATTACHMENT_FOLDERS.isdisjoint(part.lower() for part in parts[:-1])


def _walk(path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, files in path.walk(on_error=fail):
        if folder != path and any(name.endswith(".safetensors") for name in files):
            folders.clear()  # A prepared folder or a model, which an earlier run left here.
            continue
        folders[:] = sorted((name for name in folders if not _is_hidden(name)), key=_in_order)
        for name in sorted(files, key=_in_order):
            if not _is_hidden(name) and (folder / name).is_file():
                yield folder / name


def _unzip(path: Path, is_text: Callable[[File], bool], stack: ExitStack) -> tuple[list[File], int]:
    """Nothing is written to disk. Each is unpacked once here, so that a refusal costs little."""
    size = path.stat().st_size
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
        root = zipfile.Path(archive)
        entries = {
            entry.filename: entry
            for entry in archive.infolist()
            if not entry.is_dir() and not any(map(_is_hidden, entry.filename.split("/")))
        }
        files = [zipfile.Path(root.root, name) for name in sorted(entries, key=_in_order)]
        chosen = [
            file
            for file in files
            if is_text(file)
            and content_suffix(file)
            == file.suffix.lower()  # Packed twice, it would pass the limit.
            and not _is_attachment(PurePosixPath(file.at).parts)
        ]
        unpacked, lines = sum(entries[file.at].file_size for file in chosen), 0
        check_expansion(path, size, unpacked)
        for file in chosen:
            if entries[file.at].flag_bits & 1:
                raise ReatError(f"{path} has a password: unpack it yourself")
            with file.open("rb") as content:
                while block := content.read(1 << 20):
                    lines += block.count(b"\n")
                    check_expansion(path, size, unpacked, lines)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        raise ReatError(f"{path} is damaged, or is not a zip archive") from None
    return [*chosen], len(files) - len(chosen)
