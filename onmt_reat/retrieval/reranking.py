"""Scores many message-response pairs with the ranker, and stores the ranker."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.folder import RANKER_FILE, PreparedFolder
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.hardware import CPU
from onmt_reat.models.inputs import Padded, length_mask
from onmt_reat.models.ranker import GRU_UNITS, MAX_TOKENS, POOL, Ranker, in_whole_windows
from onmt_reat.storage.formats import RANKER
from onmt_reat.storage.tensors import TensorFile, save_tensors

SHARPNESS = 20.0  # An encoder's cosine times this is a logit, as the other ranker's score is.
_PAIRS_IN_A_BLOCK = 8192  # Bounds the memory that encoded texts take.
_TEXTS_IN_A_BATCH = 256
_PAIRS_IN_A_BATCH = 128

# The scores of some (message row, response row) pairs, given the messages and the responses.
PairScorer = Callable[[Sequence[str], Sequence[str], np.ndarray, np.ndarray], np.ndarray]


def pair_scorer(folder: PreparedFolder) -> PairScorer:
    """The folder's ranker, of either kind."""
    if folder.settings["encoder"]:
        from onmt_reat.retrieval.semantic import Vectors, load_encoder  # Slow to import.

        return Vectors(load_encoder(folder)).score_pairs
    ranker, encode = load_ranker(folder), folder.tokenizer.encode
    return lambda asked, said, *rows: score_pairs(ranker, encode(asked), encode(said), *rows)


def save_ranker(path: Path, ranker: Ranker) -> None:
    save_tensors(path, RANKER, ranker.state_dict())


def load_ranker(folder: PreparedFolder) -> Ranker:
    weights = TensorFile(folder.checked(RANKER_FILE), RANKER).tensors()
    ranker = Ranker(*weights["embeddings.weight"].shape)
    ranker.load_state_dict(weights)
    return ranker.eval().requires_grad_(False)


@torch.inference_mode()
def score_pairs(
    ranker: Ranker,
    messages: Sequences,
    responses: Sequences,
    message_rows: np.ndarray,
    response_rows: np.ndarray,
) -> np.ndarray:
    """The score of each (message row, response row). A text is encoded once for many pairs."""
    scores = np.empty(len(message_rows), np.float32)
    # Responses outnumber messages, so blocks are cut where each response is in only one.
    by_response = np.argsort(response_rows, kind="stable")
    for block in _chunks(by_response, _PAIRS_IN_A_BLOCK):
        left = _EncodedTexts(ranker, messages, message_rows[block])
        right = _EncodedTexts(ranker, responses, response_rows[block])
        by_shape = np.lexsort((right.lengths, (left.lengths + POOL - 1) // POOL))
        for batch in _chunks(by_shape, _PAIRS_IN_A_BATCH):
            (*asked, heights), (*said, widths) = left.padded(batch), right.padded(batch)
            matches = [one @ other.mT for one, other in zip(asked, said, strict=True)]
            scores[block[batch]] = ranker(torch.stack(matches, dim=-1), heights, widths).numpy()
    return scores


def _chunks(values: np.ndarray, size: int) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]


class _EncodedTexts:
    """The token vectors of the distinct texts among `rows`, end to end after a row of zeros."""

    def __init__(self, ranker: Ranker, texts: Sequences, rows: np.ndarray) -> None:
        distinct, text_of_row = np.unique(rows, return_inverse=True)
        lengths = np.minimum(texts.lengths[distinct], MAX_TOKENS)
        starts = 1 + lengths.cumsum() - lengths
        size = 1 + int(lengths.sum())
        dtype = ranker.embeddings.precision
        self._embeddings = torch.empty(size, ranker.embeddings.weight.shape[1], dtype=dtype)
        self._states = torch.empty(size, 2 * GRU_UNITS, dtype=dtype)
        self._embeddings[0] = self._states[0] = 0
        for batch in _chunks(np.arange(len(distinct)), _TEXTS_IN_A_BATCH):
            embeddings, states, _ = ranker.encode(
                Padded.of(texts, distinct[batch], MAX_TOKENS, CPU)
            )
            tokens = slice(starts[batch[0]], starts[batch[0]] + len(states))
            self._embeddings[tokens], self._states[tokens] = embeddings, states
        self.lengths, self._starts = lengths[text_of_row], starts[text_of_row]

    def padded(self, positions: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Their embeddings and states `(texts, T, _)`, and their lengths."""
        lengths = torch.from_numpy(self.lengths[positions])
        width = in_whole_windows(lengths)
        tokens = torch.from_numpy(self._starts[positions])[:, None] + torch.arange(width)
        tokens *= length_mask(lengths, width)
        look_up = torch.nn.functional.embedding
        return look_up(tokens, self._embeddings), look_up(tokens, self._states), lengths
