"""Search by meaning: a tuned sentence encoder is both a second searcher and the ranker."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.batching import BatchOrder
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import ENCODER_FOLDER, PreparedFolder
from onmt_reat.hardware import CPU, choose_precision, fastest_adam
from onmt_reat.models.pretrained.encoder import SentenceEncoder, as_message, as_response
from onmt_reat.retrieval.index import stored_pairs
from onmt_reat.retrieval.reranking import SHARPNESS
from onmt_reat.storage.formats import VECTORS
from onmt_reat.storage.tensors import TensorFile, save_tensors

log = logging.getLogger(__name__)

VECTORS_FILE = "vectors.safetensors"
BATCH_SIZE = 48
MOST_EPOCHS = 2
LEARNING_RATE = 1.5e-4
_QUERIES_IN_A_BLOCK = 512


def tune_encoder(name: str, pairs: Sequence[Pair], most_steps: int, seed: int) -> SentenceEncoder:
    """Each message must pick its response from a batch, and each response its message."""
    torch.manual_seed(seed)
    encoder, precision = SentenceEncoder(name), choose_precision("auto", CPU)
    # Most of the weights, and a short run sees few of the words.
    encoder.network.get_input_embeddings().requires_grad_(False)
    optimiser = fastest_adam(encoder, LEARNING_RATE)
    order = BatchOrder(np.zeros((len(pairs), 1)), BATCH_SIZE, (seed,))
    steps = min(most_steps, MOST_EPOCHS * order.batches_in_an_epoch)
    for step in range(steps):
        rate = LEARNING_RATE * min((step + 1) / 10, 1, 2 * (1 - step / steps))
        optimiser.param_groups[0]["lr"] = rate
        batch = [pairs[row] for row in order[step]]
        messages, responses = (np.array(side) for side in zip(*batch, strict=True))
        asked = encoder(list(map(as_message, messages)), precision)
        matches = asked @ encoder(list(map(as_response, responses)), precision).T
        # A pair that shares its message or its response with this one is no negative.
        shared = (messages[:, None] == messages) | (responses[:, None] == responses)
        np.fill_diagonal(shared, False)
        logits = (SHARPNESS * matches).masked_fill(torch.from_numpy(shared), -torch.inf)
        loss = -(logits.log_softmax(0) + logits.log_softmax(1)).diagonal().mean() / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if (step + 1) % 25 == 0:
            log.info(f"  step {step + 1}/{steps}, loss {loss.item():.3f}")
    return encoder


@cache
def _loaded(path: Path, digest: str) -> SentenceEncoder:
    return SentenceEncoder(str(path)).requires_grad_(False)


def load_encoder(folder: PreparedFolder) -> SentenceEncoder:
    """One copy serves the retriever and the scorers."""
    return _loaded(folder.checked(ENCODER_FOLDER), folder.manifest["files"][ENCODER_FOLDER])


def _indexed_texts(index: Path) -> tuple[list[str], list[str]]:
    """A message for each document, and the distinct responses."""
    messages, responses = zip(*stored_pairs(index), strict=True)
    return list(dict.fromkeys(messages)), list(dict.fromkeys(responses))


class Vectors:
    """The vectors of indexed texts. Any other text is encoded when it is asked for."""

    def __init__(self, encoder: SentenceEncoder, *indexes: Path) -> None:
        self._encoder = encoder
        texts: list[str] = []
        messages: list[str] = []
        stored = [encoder([])]
        for index in reversed(indexes):
            messages, responses = _indexed_texts(index)
            texts[:0] = [*map(as_message, messages), *map(as_response, responses)]
            stored.insert(0, TensorFile(index / VECTORS_FILE, VECTORS).tensors()["vectors"])
        self._row_of = {text: row for row, text in enumerate(texts)}
        self._stored = torch.cat(stored)
        self.documents = self._stored[: len(messages)]  # Of the first index.

    def save(self, index: Path) -> None:
        """Those of another index, which may have most of its texts in common with this one."""
        messages, responses = _indexed_texts(index)
        texts = [*map(as_message, messages), *map(as_response, responses)]
        vectors = self._of(texts, choose_precision("auto", CPU))
        save_tensors(index / VECTORS_FILE, VECTORS, {"vectors": vectors.half()})

    def of_messages(self, messages: Sequence[str]) -> Tensor:
        return self._of(list(map(as_message, messages)))

    def of_responses(self, responses: Sequence[str]) -> Tensor:
        return self._of(list(map(as_response, responses)))

    @torch.no_grad()
    def _of(self, texts: list[str], precision: torch.dtype = torch.float32) -> Tensor:
        rows = torch.tensor([self._row_of.get(text, -1) for text in texts], dtype=torch.long)
        vectors = torch.empty(len(texts), self._stored.shape[1])
        vectors[rows >= 0] = self._stored[rows[rows >= 0]]
        new = [text for text in texts if text not in self._row_of]
        place_of = {text: place for place, text in enumerate(dict.fromkeys(new))}
        encoded = self._encoder(list(place_of), precision)
        vectors[rows < 0] = encoded[[place_of[text] for text in new]]
        return vectors

    def score_pairs(
        self,
        messages: Sequence[str],
        responses: Sequence[str],
        message_rows: np.ndarray,
        response_rows: np.ndarray,
    ) -> np.ndarray:
        asked, said = self.of_messages(messages), self.of_responses(responses)
        return (asked[message_rows] * said[response_rows]).sum(1).numpy()

    def nearest(self, queries: Tensor, count: int) -> list[list[int]]:
        """The documents with the most similar messages. An exact search is one quick product."""
        count = min(count, len(self.documents))
        blocks = (block @ self.documents.T for block in queries.split(_QUERIES_IN_A_BLOCK))
        return [found for block in blocks for found in block.topk(count).indices.tolist()]
