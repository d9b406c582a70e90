"""`reat index`: changes the past replies that a trained model draws on."""

import logging
import shutil
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import INDEX_FOLDER, PreparedFolder
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.reading import Source
from onmt_reat.errors import ReatError
from onmt_reat.retrieval.index import Index, stored_pairs
from onmt_reat.storage.atomic import stored_lines, write_lines
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.storage.locks import exclusive

log = logging.getLogger(__name__)

_REMOVED = "removed.txt"  # Digests only: the text itself may be what had to go.

Change = Callable[[list[Pair], set[str]], tuple[list[Pair], set[str]]]


def add_pairs(folder: PreparedFolder, sources: Sequence[Source], restore: bool) -> None:
    found = read_clean(sources, folder.settings)
    new = list(dict.fromkeys(chain(*found)))

    def change(pairs: list[Pair], removed: set[str]) -> tuple[list[Pair], set[str]]:
        if restore:
            removed = removed - {digest_value(text) for pair in new for text in _texts(pair)}
        allowed = [
            p for p in new if not removed or removed.isdisjoint(map(digest_value, _texts(p)))
        ]
        if blocked := len(new) - len(allowed):
            log.info(f"Left out {blocked:,} pairs whose reply was removed before (see --restore)")
        merged = list(dict.fromkeys(pairs + allowed))
        log.info(f"Added {len(merged) - len(pairs):,} pairs")
        return merged, removed

    _update(folder.path, change)


def remove_replies(folder: PreparedFolder, replies: Sequence[str]) -> None:
    unwanted = dict.fromkeys(filter(None, map(folder.masker.clean, replies)))
    if not unwanted:
        raise ReatError("no reply was named: give files of replies, or --reply")

    def change(pairs: list[Pair], removed: set[str]) -> tuple[list[Pair], set[str]]:
        present = {text for pair in pairs for text in _texts(pair)}
        for reply in unwanted:
            if reply not in present and digest_value(reply) not in removed:
                raise ReatError(f"{reply[:60]!r} is not in the index; nothing was removed")
        # In a conversation, a reply is also in the messages of the next pairs.
        kept = [pair for pair in pairs if not any(text in unwanted for text in _texts(pair))]
        if not kept:
            raise ReatError("that would leave the index empty; nothing was removed")
        log.info(f"Removed {len(pairs) - len(kept):,} pairs")
        return kept, removed | set(map(digest_value, unwanted))

    _update(folder.path, change)


def _texts(pair: Pair) -> list[str]:
    return [*pair.message.split(SEPARATOR), pair.response]


def _update(path: Path, change: Change) -> None:
    """A new index is built beside the old one, and one write of the manifest switches to it."""
    with exclusive(path / INDEX_FOLDER):
        folder = PreparedFolder.open(path)
        old = folder.checked(folder.index_name)
        removed = set(stored_lines(old / _REMOVED)) if (old / _REMOVED).exists() else set()
        pairs, removed = change(list(stored_pairs(old)), removed)
        generation = int(old.suffix[1:] or 0)
        new = path / _index_name(generation + 1)
        shutil.rmtree(new, ignore_errors=True)
        Index.build(new, pairs)
        write_lines(new / _REMOVED, sorted(removed))
        del folder.manifest["files"][old.name]
        folder.manifest["files"][new.name] = digest_path(new)
        folder.save_manifest()
        # Also the one before, which a kill may have left. Any other folder is the user's.
        for number in {max(0, generation - 1), generation}:
            shutil.rmtree(path / _index_name(number), ignore_errors=True)


def _index_name(generation: int) -> str:
    return f"{INDEX_FOLDER}.{generation}" if generation else INDEX_FOLDER
