"""The records of YAML and Parquet files."""

from collections.abc import Iterator
from typing import Any

import yaml

from onmt_reat.corpus.files import File, check_expansion, open_text, size_of
from onmt_reat.corpus.formats.json_stream import (
    MOST_NESTING,
    MOST_RECORD_CHARACTERS,
    ListPart,
    too_deep,
    too_large,
)
from onmt_reat.errors import ReatError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # For it, `No` and `1.10` are text.
_BATCH_ROWS = 64


def load_yaml(path: File, encoding: str | None = None, trusted: bool = False) -> Any:
    with open_text(path, encoding) as file:
        text = file.read(MOST_RECORD_CHARACTERS + 1)
    if len(text) > MOST_RECORD_CHARACTERS:
        raise too_large()
    try:
        depth = 0
        for event in () if trusted else yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_NESTING:
                raise too_deep()
            if isinstance(event, yaml.AliasEvent):  # A few can stand for gigabytes.
                raise ReatError(f"*{event.anchor} is a YAML alias, which is not read: quote it")
        return yaml.load(text, _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise ReatError(
            f"not valid YAML{f', line {mark.line + 1}' if mark else ''}: {cause}"
        ) from None


def parquet_records(path: File) -> Iterator[ListPart]:
    import pyarrow
    import pyarrow.parquet

    size, whole = size_of(path), object()
    with path.open("rb") as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            stated = sum(group.total_byte_size for group in groups)
            check_expansion(path, size, stated, table.metadata.num_rows)
            unpacked = 0  # A value that repeats is stored once, so the stated size is too low.
            for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
                unpacked += batch.nbytes
                check_expansion(path, size, unpacked)
                part = ListPart(batch.to_pylist())
                part.whole = whole
                yield part
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
            raise ReatError("it is damaged, or is not a Parquet file") from None
