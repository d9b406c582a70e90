"""The stages of `reat prepare`, from the pairs to the index."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from onmt_reat.corpus.embeddings import train_embeddings
from onmt_reat.corpus.folder import (
    EMBEDDINGS_FILE,
    INDEX_FOLDER,
    VOCABULARY_FILE,
    PreparedFolder,
)
from onmt_reat.corpus.splitting import texts_by_conversation
from onmt_reat.corpus.tokenizers import TOKENIZERS
from onmt_reat.retrieval.edits import Edits
from onmt_reat.retrieval.opening import write_index
from onmt_reat.retrieval.ranker_training import train_ranker
from onmt_reat.retrieval.recall import measure_recall
from onmt_reat.retrieval.reranking import pair_scorer, save_ranker
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.storage.formats import EMBEDDINGS
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.workflows.prepare.corpus import Corpus
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)

# With the pairs, these settings decide what a stage learns. Each stage builds on the one before.
_TOKENIZER_SETTINGS = ("tokenizer", "vocab_size")
_EMBEDDING_SETTINGS = (*_TOKENIZER_SETTINGS, "embedding_size", "seed")
_RANKER_SETTINGS = (*_EMBEDDING_SETTINGS, "ranker_steps", "encoder")


@dataclass(frozen=True)
class Stages:
    folder: PreparedFolder
    corpus: Corpus
    settings: PrepareSettings
    old: PreparedFolder | None  # The folder that this one will replace.

    def run(self) -> None:
        self._stage("Writing the pairs", "test.tgt", self._write_pairs)
        self._stage("Training the tokenizer", self._tokenizer_file, self._train_tokenizer)
        self._stage("Tokenising", VOCABULARY_FILE, self._tokenise)
        title = "Training Word2Vec" if self.settings.embedding_size else "Leaving out Word2Vec"
        self._stage(title, EMBEDDINGS_FILE, self._train_embeddings)
        self._stage("Training the ranker", self.folder.ranker_name, self._train_ranker)
        self._stage("Building the index", INDEX_FOLDER, self._build_index)

    def _stage(self, title: str, last_output: str, work: Callable[[], None]) -> None:
        if last_output not in self.folder.manifest["files"]:
            log.info(title)
            work()
            self.folder.list_files(last_output)

    @property
    def _tokenizer_file(self) -> str:
        return TOKENIZERS[self.settings.tokenizer].file_name

    def _keep_old(self, name: str, settings: tuple[str, ...], *facts: str) -> bool:
        """Copy what the old folder learnt from the same pairs and settings, with its `facts`.

        Its models need that very file. Learning it again gives another after a removal, and can
        on another machine or release.
        """
        old, new = self.old, self.folder
        if old is None or old.manifest["pairs"] != new.manifest["pairs"]:
            return False
        if any(old.settings[n] != new.settings[n] for n in settings) or not old.is_intact(name):
            return False
        if name != self._tokenizer_file and old.identity != new.identity:
            return False  # It numbers the tokens in another way.
        log.info(f"  kept {name}, as the pairs and its settings are the same")
        old.copy_to(new.path, name)
        new.manifest.update({fact: old.manifest[fact] for fact in facts})
        return True

    def _write_pairs(self) -> None:
        for split, pairs in self.corpus.splits.items():
            self.folder.save_pairs(split, pairs)

    def _train_tokenizer(self) -> None:
        folder, name = self.folder, self._tokenizer_file
        if self._keep_old(name, _TOKENIZER_SETTINGS, "identity"):
            return
        kind = TOKENIZERS[self.settings.tokenizer]
        texts = texts_by_conversation(self.corpus.conversations, self.corpus.splits["train"])
        size = self.settings.vocab_size or kind.default_size
        kind.train_on_shared_words(texts, size, folder.path / name)
        paths = (folder.path / file for file in ("train.src", "train.tgt", name))
        folder.manifest["identity"] = digest_value(list(map(digest_path, paths)))

    def _tokenise(self) -> None:
        tokenizer = self.folder.tokenizer
        log.info(f"  {len(tokenizer):,} tokens in the vocabulary")
        for split, pairs in self.corpus.splits.items():
            self.folder.save_tokens(split, pairs, tokenizer)
        write_lines(self.folder.path / VOCABULARY_FILE, tokenizer.tokens)

    def _train_embeddings(self) -> None:
        if self._keep_old(EMBEDDINGS_FILE, _EMBEDDING_SETTINGS):
            return
        vectors = train_embeddings(
            self.folder.tokenised("train"),
            len(self.folder.tokenizer),
            self.settings.embedding_size,
            self.settings.seed,
        )
        save_tensors(self.folder.path / EMBEDDINGS_FILE, EMBEDDINGS, {"vectors": vectors})

    def _build_index(self) -> None:
        shutil.rmtree(self.folder.path / INDEX_FOLDER, ignore_errors=True)
        write_index(self.folder.path / INDEX_FOLDER, self.corpus.splits["train"], self.folder)

    def _train_ranker(self) -> None:
        folder, settings, splits = self.folder, self.settings, self.corpus.splits
        if self._keep_old(folder.ranker_name, _RANKER_SETTINGS, "recall_at_1_of_10"):
            return
        path, budget = folder.path / folder.ranker_name, (settings.ranker_steps, settings.seed)
        if settings.encoder:
            from onmt_reat.retrieval.semantic import tune_encoder  # Slow to import.

            tune_encoder(settings.encoder, splits["train"], *budget).save(path)
        else:
            save_ranker(path, train_ranker(folder.tokenised("train"), folder.embeddings(), *budget))
        # The manifest on disk lists the ranker only when its recall is known too.
        folder.manifest["files"][path.name] = digest_path(path)
        recall = measure_recall(pair_scorer(folder), splits["valid"], settings.seed)
        folder.manifest["recall_at_1_of_10"] = recall
        if recall is None:
            log.info("  recall@1 of 10 was not measured: valid has under 10 distinct responses")
        else:
            log.info(
                f"  recall@1 of 10 on {recall['messages']:,} valid messages: "
                f"ranker {recall['ranker']:.3f}, BM25 {recall['bm25']:.3f}"
            )


def apply_edits(folder: PreparedFolder, edits: Edits) -> None:
    """After the candidates were found: an added pair may answer a held-out message."""
    if not edits:
        return
    index = folder.path / INDEX_FOLDER
    del folder.manifest["files"][INDEX_FOLDER]
    folder.save_manifest()
    if edits.added:
        log.info(f"Indexing the {len(edits.added):,} pairs that were added before")
        earlier = index.with_suffix(".earlier")
        shutil.rmtree(earlier, ignore_errors=True)
        write_index(index, [*folder.pairs("train"), *edits.added], folder, index.rename(earlier))
        shutil.rmtree(earlier)
    edits.save(index)
    folder.list_files(INDEX_FOLDER)
