"""Safetensors files with a versioned JSON header. Nothing is pickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import replacing
from onmt_reat.storage.formats import Format

HEADER_KEY = "onmt_reat"


def save_tensors(
    path: Path,
    kind: Format,
    tensors: Mapping[str, torch.Tensor],
    header: dict[str, Any] | None = None,
) -> None:
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: value.detach().to("cpu", copy=True).contiguous() for name, value in tensors.items()
    }
    try:
        with replacing(path) as scratch:
            save_file(copies, scratch, {HEADER_KEY: kind.dumps(header or {})})
    except SafetensorError as error:
        raise ReatError(f"cannot write {path}: {error}") from None


class TensorFile:
    """An open file: its header, and memory-mapped tensors on request."""

    def __init__(self, path: Path, kind: Format) -> None:
        if not path.is_file():
            raise ReatError(f"there is no {kind.name} at {path}")
        try:
            self._file = safe_open(path, framework="pt")
        except SafetensorError:
            raise ReatError(f"{path} is truncated, or is not a safetensors file") from None
        self.header = kind.loads((self._file.metadata() or {}).get(HEADER_KEY, ""), path)

    def tensors(self, prefix: str = "") -> dict[str, torch.Tensor]:
        """The tensors whose names start with `prefix`, named without it."""
        names = self._file.keys()
        return {
            name.removeprefix(prefix): self._file.get_tensor(name)
            for name in names
            if name.startswith(prefix)
        }


def prefixed(prefix: str, tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {prefix + name: value for name, value in tensors.items()}
