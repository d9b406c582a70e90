"""`reat prepare`: from users' files to a prepared folder.

The stages write to a staging folder beside the real one, which it replaces when all are done.
Its manifest lists the finished files, so a run that was stopped goes on from there.
"""

import logging
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.embeddings import train_embeddings
from onmt_reat.corpus.folder import (
    EMBEDDINGS_FILE,
    INDEX_FOLDER,
    MANIFEST_FILE,
    PROTOTYPES_FILE,
    RANKER_FILE,
    VOCABULARY_FILE,
    PreparedFolder,
    candidates_file,
    tokens_file,
)
from onmt_reat.corpus.history import SEPARATOR, Kinship, last_turn
from onmt_reat.corpus.masking import check_regions
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.splitting import SPLITS, build_splits
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.corpus.tokenizers import TOKENIZERS
from onmt_reat.errors import ReatError
from onmt_reat.hardware import CPU, choose_precision
from onmt_reat.retrieval.candidates import CandidateFile, write_candidates
from onmt_reat.retrieval.index import Index
from onmt_reat.retrieval.lucene import java_classes
from onmt_reat.retrieval.prototypes import find_prototypes
from onmt_reat.retrieval.ranker_training import train_ranker
from onmt_reat.retrieval.recall import measure_recall
from onmt_reat.retrieval.reranking import save_ranker
from onmt_reat.retrieval.retriever import Retriever
from onmt_reat.storage.atomic import replace_folder, stored_lines, write_lines
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.storage.formats import EMBEDDINGS
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)

# Candidates are found in parts of a fixed size, so the result is the same however they are shared.
# Within a part, a response is encoded once for all the messages that found it.
MESSAGES_IN_A_PART = 65_536
_PARTS_FOLDER = "parts"


class Shard(NamedTuple):
    number: int  # From 1.
    total: int


def prepare(
    sources: Mapping[str, Sequence[Source]],
    out: Path,
    settings: PrepareSettings,
    overwrite: bool = False,
    shard: Shard | None = None,
) -> None:
    """With `shard`, stop after that share of the candidates; a last run without it merges them."""
    out = out.resolve()
    check_regions(settings.phone_regions)
    splits, kinship = _read(sources, settings)
    request = {"settings": asdict(settings), "pairs": digest_value(splits)}
    with exclusive(out, wait=shard is not None):
        if _holds(out, request) and not overwrite:
            _check_whole(PreparedFolder.open(out))
            log.info(f"{out} is already prepared from these pairs and settings")
            return
        _check_replaceable(out, overwrite)
        java_classes()  # A broken JVM should stop the run before the slow stages.
        staging = _open_staging(out.with_name(f"{out.name}.partial"), request)
        _Stages(staging, splits, settings).run()
        del splits
        if shard is None:
            _find_candidates(staging, Shard(1, 1), kinship)
            _merge_candidates(staging)
            _check_replaceable(out, overwrite)
            replace_folder(staging.path, out)
            log.info(f"Prepared {out}")
            return
    _find_candidates(staging, shard, kinship)
    log.info("This shard is done. When all are, run the command without --shard to merge them")


def _read(
    sources: Mapping[str, Sequence[Source]], settings: PrepareSettings
) -> tuple[dict[str, list[Pair]], Kinship | None]:
    given = {name: read_clean(files, asdict(settings)) for name, files in sources.items()}
    if not settings.context:
        return build_splits(given, settings.seed), None
    if not any(SEPARATOR in pair.message for pair in chain(*given["train"])):
        raise ReatError("--context needs dialogues, but no training pair follows another")
    if len(given["train"]) < 2:
        raise ReatError("--context needs several conversations: candidates come from the others")
    return build_splits(given, settings.seed, whole=True), Kinship(given["train"])


def add_prototypes(folder: PreparedFolder) -> None:
    """Write Edit's training prototypes into a prepared folder that lacks them."""
    with exclusive(folder.path.resolve()):
        if not (folder.path / PROTOTYPES_FILE).exists():
            log.info("Finding Edit's training prototypes")
            pairs = folder.pairs("train")
            candidates = CandidateFile.of(folder, "train")
            messages = (pair.message for pair in pairs)
            write_candidates(
                folder.path / PROTOTYPES_FILE, messages, find_prototypes(pairs, candidates)
            )


def _holds(path: Path, request: Mapping[str, object]) -> bool:
    if not (path / MANIFEST_FILE).exists():
        return False
    manifest = PreparedFolder.open(path).manifest
    return digest_value({key: manifest[key] for key in request}) == digest_value(request)


def _check_whole(folder: PreparedFolder) -> None:
    for name in folder.manifest["files"]:
        folder.checked(name)
    for split in SPLITS:
        (folder.path / candidates_file(split)).stat()


def _check_replaceable(out: Path, overwrite: bool) -> None:
    if not out.exists():
        return
    ours = PreparedFolder.open(out).file_names if (out / MANIFEST_FILE).exists() else set()
    # Hidden files are the leavings of file managers and of writes that were killed.
    present = {path.name for path in out.iterdir() if path.is_dir() or path.name[0] != "."}
    if others := sorted(present - ours):
        raise ReatError(
            f"{out} holds files that `prepare` did not write, such as {others[0]}: "
            "choose another --out"
        )
    if ours and not overwrite:
        raise ReatError(
            f"{out} was prepared from other pairs or settings, and models trained on it need it: "
            "choose another --out, or give --overwrite"
        )


def _open_staging(path: Path, request: Mapping[str, object]) -> PreparedFolder:
    if _holds(path, request):
        log.info(f"Going on from {path}")
        return PreparedFolder.open(path)
    if (path / MANIFEST_FILE).exists():
        shutil.rmtree(path)
    elif any(path.glob("[!.]*")):
        raise ReatError(f"{path} is needed for unfinished work, but holds other files")
    staging = PreparedFolder(path, {**request, "files": {}})
    staging.save_manifest()
    return staging


class _Stages:
    """Everything up to the candidates."""

    def __init__(
        self, folder: PreparedFolder, splits: dict[str, list[Pair]], settings: PrepareSettings
    ) -> None:
        self.folder = folder
        self.splits = splits
        self.settings = settings

    def run(self) -> None:
        tokenizer_file = TOKENIZERS[self.settings.tokenizer].file_name
        pair_files = [f"{split}.{side}" for split in SPLITS for side in ("src", "tgt")]
        self._stage("Writing the pairs", pair_files, self._write_pairs)
        self._stage("Training the tokenizer", [tokenizer_file], self._train_tokenizer)
        self._stage("Tokenising", [VOCABULARY_FILE, *map(tokens_file, SPLITS)], self._tokenise)
        self._stage("Training Word2Vec", [EMBEDDINGS_FILE], self._train_embeddings)
        self._stage("Building the Lucene index", [INDEX_FOLDER], self._build_index)
        self._stage("Training the ranker", [RANKER_FILE], self._train_ranker)

    def _stage(self, title: str, outputs: list[str], work: Callable[[], None]) -> None:
        finished = self.folder.manifest["files"]
        if outputs[0] not in finished:
            log.info(title)
            work()
            finished.update({name: digest_path(self.folder.path / name) for name in outputs})
            self.folder.save_manifest()

    def _write_pairs(self) -> None:
        for split, pairs in self.splits.items():
            write_lines(self.folder.path / f"{split}.src", (pair.message for pair in pairs))
            write_lines(self.folder.path / f"{split}.tgt", (pair.response for pair in pairs))

    def _train_tokenizer(self) -> None:
        kind, pairs = TOKENIZERS[self.settings.tokenizer], self.splits["train"]
        texts = [*dict.fromkeys(last_turn(pair.message) for pair in pairs)]
        texts += [pair.response for pair in pairs]
        size = self.settings.vocab_size or kind.default_size
        kind.train(texts, size, self.folder.path / kind.file_name)

    def _tokenise(self) -> None:
        tokenizer = self.folder.tokenizer
        log.info(f"  {len(tokenizer):,} tokens in the vocabulary")
        write_lines(self.folder.path / VOCABULARY_FILE, tokenizer.tokens)
        for split, pairs in self.splits.items():
            TokenisedPairs.of(pairs, tokenizer).save(self.folder.path / tokens_file(split))

    def _train_embeddings(self) -> None:
        vectors = train_embeddings(
            self.folder.tokenised("train"),
            len(self.folder.tokenizer),
            self.settings.embedding_size,
            self.settings.seed,
        )
        save_tensors(self.folder.path / EMBEDDINGS_FILE, EMBEDDINGS, {"vectors": vectors})

    def _build_index(self) -> None:
        shutil.rmtree(self.folder.path / INDEX_FOLDER, ignore_errors=True)
        Index.build(self.folder.path / INDEX_FOLDER, self.splits["train"])

    def _train_ranker(self) -> None:
        folder, settings = self.folder, self.settings
        ranker = train_ranker(
            folder.tokenised("train"), folder.embeddings(), settings.ranker_steps, settings.seed
        )
        save_ranker(folder.path / RANKER_FILE, ranker)
        recall = measure_recall(ranker, folder.tokenizer, self.splits["valid"], settings.seed)
        folder.manifest["recall_at_1_of_10"] = recall
        if recall is None:
            log.info("  recall@1 of 10 was not measured: valid has under 10 distinct responses")
        else:
            log.info(
                f"  recall@1 of 10 on {recall['messages']:,} valid messages: "
                f"ranker {recall['ranker']:.3f}, BM25 {recall['bm25']:.3f}"
            )


def _parts(folder: PreparedFolder, split: str) -> list[tuple[Path, list[str]]]:
    messages = folder.messages(split)
    return [
        (
            folder.path / _PARTS_FOLDER / f"{split}.{start}.jsonl",
            messages[start : start + MESSAGES_IN_A_PART],
        )
        for start in range(0, len(messages), MESSAGES_IN_A_PART)
    ]


def _find_candidates(folder: PreparedFolder, shard: Shard, kinship: Kinship | None) -> None:
    log.info("Retrieving candidates")
    retriever = Retriever.open(folder)
    parts = [(split, *part) for split in SPLITS for part in _parts(folder, split)]
    parts = [part for part in parts[shard.number - 1 :: shard.total] if not part[1].exists()]
    started, done, total = time.monotonic(), 0, sum(len(messages) for _, _, messages in parts)
    for split, path, messages in parts:
        training = split == "train"
        # Held-out messages get the candidates that they would get at inference, which is fp32.
        retriever.ranker.embeddings.precision = choose_precision(
            "auto" if training else "fp32", CPU
        )
        found = retriever.retrieve(messages, training, kinship if training else None)
        write_candidates(path, messages, found)
        done += len(messages)
        left = (time.monotonic() - started) * (total - done) / done
        log.info(f"  {done:,}/{total:,} messages, {left:.0f} s left")


def _merge_candidates(folder: PreparedFolder) -> None:
    for split in SPLITS:
        lines = chain.from_iterable(stored_lines(path) for path, _ in _parts(folder, split))
        write_lines(folder.path / candidates_file(split), lines)
    shutil.rmtree(folder.path / _PARTS_FOLDER)
