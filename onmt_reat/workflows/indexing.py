"""`reat index`: changes the past replies that a trained model draws on."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain, count
from pathlib import Path

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import (
    INDEX_FOLDER,
    PROTOTYPES_FILE,
    PreparedFolder,
    candidates_file,
    locked,
)
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.splitting import SPLITS, check_usable
from onmt_reat.errors import ReatError
from onmt_reat.responding.feedback import Feedback, is_shown_as
from onmt_reat.retrieval.candidates import filtered_records
from onmt_reat.retrieval.edits import Edits, caseless, turns
from onmt_reat.retrieval.index import stored_pairs
from onmt_reat.retrieval.opening import write_index
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.commits import commit, discard_staging, start_staging
from onmt_reat.storage.outputs import staging_path

log = logging.getLogger(__name__)

_STAGING = ".index.partial"


def add_pairs(folder: PreparedFolder, sources: Sequence[Source], restore: bool) -> None:
    if not folder.has_index:
        raise ReatError(
            f"{folder.path} has approved answers alone, and no index: "
            "learn from conversations with `reat fit FILE --from MODEL`"
        )
    index_pairs(folder, chain(*read_clean(sources, folder.settings)), restore)


def index_pairs(folder: PreparedFolder, pairs: Iterable[Pair], restore: bool = False) -> None:
    new = list(dict.fromkeys(pairs))
    with _changing(folder.path) as (folder, staged):
        edits, indexed = Edits.of(folder), _indexed(folder)
        if restore:
            edits = edits.restoring(chain.from_iterable(map(turns, new)))
        allowed = edits.allowed(new)
        merged = list(dict.fromkeys(indexed + allowed))
        _stage_index(folder, staged, merged, edits.adding(allowed))
    if barred := len(new) - len(allowed):
        log.info(f"Left out {barred:,} pairs whose reply was removed before (see --restore)")
    log.info(f"Added {len(merged) - len(indexed):,} pairs")


def take_over(folder: PreparedFolder, earlier: PreparedFolder) -> None:
    """Add the index of an earlier model with the same encoder, and keep its removals."""
    with locked(earlier.path, wait=True), _changing(folder.path) as (folder, staged):
        earlier = PreparedFolder.open(earlier.path)
        edits = Edits(removed=Edits.of(earlier).removed)
        pairs = edits.allowed(dict.fromkeys(_indexed(earlier) + _indexed(folder)))
        _stage_index(folder, staged, pairs, edits, *[earlier] * earlier.has_index)


def not_indexed(pairs: Iterable[Pair], folder: PreparedFolder) -> list[Pair]:
    """Those whose message it lacks, in any letter case."""
    known = {caseless(pair.message) for pair in _indexed(folder)}
    return [pair for pair in pairs if caseless(pair.message) not in known]


def index_held_out(folder: PreparedFolder) -> None:
    """For a folder whose `valid` and `test` have served their purpose."""
    with _changing(folder.path) as (folder, staged):
        pairs = [*_indexed(folder), *folder.pairs("valid"), *folder.pairs("test")]
        _stage_index(folder, staged, list(dict.fromkeys(pairs)), Edits.of(folder))


def remove_replies(folder: PreparedFolder, replies: Sequence[str]) -> None:
    """From the index, the feedback and, in a prepared folder, all that training would read."""
    unwanted = list(filter(None, map(folder.masker.clean, replies)))
    if not unwanted:
        raise ReatError("no reply was named: give files of replies, or --reply")
    feedback = Feedback(folder)
    with _changing(folder.path) as (folder, staged):
        edits, indexed = Edits.of(folder), _indexed(folder)
        splits = {split: folder.pairs(split) for split in SPLITS if folder.has_pairs}
        pairs = set(chain(indexed, feedback.texts(), *splits.values()))
        edits = edits.removing(_as_stored(unwanted, pairs, edits, folder))
        if folder.has_index:
            kept = edits.allowed(indexed)
            if not kept:
                raise ReatError("that would leave the index empty; nothing was removed")
            _stage_splits(folder, staged, splits, edits)
            _stage_index(folder, staged, kept, edits)
        else:
            edits.save(Edits.home(folder))
        discard_staging(staging_path(folder.path.resolve()))  # A stopped `prepare` left copies.
    feedback.forget(edits.bars)  # Last, as no barred text can be recorded from now on.
    left = edits.allowed(pairs)
    log.info(f"Removed {len(pairs) - len(left):,} pairs")
    _warn_of_longer_texts(left, unwanted)


def _as_stored(
    replies: list[str], pairs: set[Pair], edits: Edits, folder: PreparedFolder
) -> list[str]:
    """A team sees a past reply with blanks, so it may name one in that form."""
    stored = {text for pair in pairs for text in turns(pair)}
    texts = set(map(caseless, stored))
    found = []
    for reply in replies:
        if caseless(reply) in texts or edits.bars(reply):
            found.append(reply)
        elif filled := [text for text in stored if is_shown_as(folder, text, reply)]:
            found += filled
        else:
            raise ReatError(f"{reply[:60]!r} is not in the index; nothing was removed")
    return found


@contextmanager
def _changing(path: Path) -> Iterator[tuple[PreparedFolder, PreparedFolder]]:
    """Yield the folder, and one for its changed files. They all take effect at the end, or none."""
    with locked(path):
        folder = PreparedFolder.open(path)
        staged = PreparedFolder(path / _STAGING, deepcopy(folder.manifest))
        try:
            start_staging(staged.path)
            yield folder, staged
            if folder.has_index:
                commit(staged.path, path, obsolete=[folder.index_name])
        finally:
            discard_staging(staged.path)


def _indexed(folder: PreparedFolder) -> list[Pair]:
    return list(stored_pairs(folder.checked(folder.index_name))) if folder.has_index else []


def _stage_index(
    folder: PreparedFolder,
    staged: PreparedFolder,
    pairs: list[Pair],
    edits: Edits,
    *others: PreparedFolder,
) -> None:
    """Under a new name, so that a reader of the old manifest never opens the new index."""
    generation = int(Path(folder.index_name).suffix[1:] or 0)
    names = (f"{INDEX_FOLDER}.{number}" for number in count(generation + 1))
    name = next(name for name in names if not (folder.path / name).exists(follow_symlinks=False))
    write_index(
        staged.path / name, pairs, folder, *(one.path / one.index_name for one in (folder, *others))
    )
    edits.save(staged.path / name)
    del staged.manifest["files"][folder.index_name]
    staged.list_files(name)


def _stage_splits(
    folder: PreparedFolder, staged: PreparedFolder, splits: dict[str, list[Pair]], edits: Edits
) -> None:
    kept = {split: edits.allowed(pairs) for split, pairs in splits.items()}
    check_usable(kept, "; nothing was removed")
    for split, pairs in splits.items():
        if kept[split] != pairs:
            staged.save_pairs(split, kept[split])
            staged.save_tokens(split, kept[split], folder.tokenizer)
        gone = {pair.message for pair in pairs} - {pair.message for pair in kept[split]}
        if (path := folder.path / candidates_file(split)).exists():
            records = filtered_records(path, folder, edits.bars)
            lines = (line for message, line in records if line and message not in gone)
            write_lines(staged.path / path.name, lines)
    if splits and (path := folder.path / PROTOTYPES_FILE).exists():
        stays = set(kept["train"])  # This file has a record for each pair.
        of_pairs = zip(splits["train"], filtered_records(path, folder, edits.bars), strict=False)
        write_lines(staged.path / path.name, (line for p, (_, line) in of_pairs if p in stays))


def _warn_of_longer_texts(pairs: list[Pair], removed: list[str]) -> None:
    everything = "\n".join({caseless(text) for pair in pairs for text in turns(pair)})
    if quoted := [reply for reply in removed[:1000] if caseless(reply) in everything]:
        log.warning(
            f"Longer texts that hold {quoted[0][:60]!r} were kept: name those too, to remove them"
        )
