"""Content hashes, by which stored files recognise one another."""

import hashlib
import json
from pathlib import Path


def digest_path(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's visible files in name order."""
    digest = hashlib.sha256()
    for member in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
        if not member.is_dir():
            with member.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
    return digest.hexdigest()


def digest_value(value: object) -> str:
    """The SHA-256 of anything that JSON can hold."""
    digest = hashlib.sha256()
    for piece in json.JSONEncoder(sort_keys=True).iterencode(value):
        digest.update(piece.encode())
    return digest.hexdigest()
