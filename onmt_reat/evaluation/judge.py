"""Relevance, from a judge that plays no part in retrieval, training or decoding."""

import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Protocol

import numpy as np
import torch

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import JUDGE_FILE, PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.text import words
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.dual_encoder import FEATURES, DualEncoder
from onmt_reat.retrieval.recall import draw_wrong_choices, first_choice_credit
from onmt_reat.storage.formats import JUDGE
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.tensors import TensorFile, save_tensors

log = logging.getLogger(__name__)

BATCH_SIZE = 256
EPOCHS = 3
FEWEST_STEPS, MOST_STEPS = 100, 6000
SHARPNESS = 12.0
_MOST_WORDS = 200

# A score for each conversation, whose turns are oldest first, and its reply.
ReplyJudge = Callable[[Sequence[Sequence[str]], Sequence[str]], np.ndarray]


class Judge(Protocol):
    name: str

    def encode(self, texts: Sequence[str], is_reply: bool) -> np.ndarray:
        """Unit vectors. A reply fits a message as far as their dot product is high."""


@dataclass
class CorpusJudge:
    name: str
    model: DualEncoder

    @classmethod
    def of(cls, folder: PreparedFolder) -> "CorpusJudge":
        """Trained on first use, and then kept in the folder."""
        path = folder.path / JUDGE_FILE
        if not path.exists():
            with exclusive(path, wait=True):
                if not path.exists():
                    log.info(f"Training the judge, once for {folder.path}")
                    weights = train_judge(folder.pairs("train")).state_dict()
                    save_tensors(path, JUDGE, weights, {"data": folder.identity})
        file, model = TensorFile(path, JUDGE), DualEncoder()
        if file.header["data"] != folder.identity:
            raise ReatError(f"{path} was trained on another corpus: delete it")
        model.load_state_dict(file.tensors())
        return cls(f"corpus-{folder.identity[:8]}", model)

    @torch.no_grad()
    def encode(self, texts: Sequence[str], is_reply: bool) -> np.ndarray:
        return _encode(self.model, _features(texts), np.arange(len(texts)), is_reply).numpy()


class PretrainedJudge:
    """A sentence-transformers model, by its name on huggingface.co or its folder."""

    def __init__(self, name: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise ReatError("--judge needs `pip install sentence-transformers`") from None
        self.name = name
        try:
            self._model = SentenceTransformer(name, device="cpu")
        except (OSError, ValueError) as error:
            raise ReatError(f"--judge {name} does not load: {str(error).splitlines()[0]}") from None

    def encode(self, texts: Sequence[str], is_reply: bool) -> np.ndarray:
        return self._model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)


def cosines(
    judge: Judge, conversations: Sequence[Sequence[str]], replies: Sequence[str]
) -> np.ndarray:
    """Between each reply and the last turn before it."""
    messages = judge.encode([turns[-1] for turns in conversations], is_reply=False)
    return np.einsum("md,md->m", messages, judge.encode(replies, is_reply=True))


def _features(texts: Sequence[str]) -> Sequences:
    """Hashed words and bigrams. A word counts once, so repeating it gains nothing."""

    def of_one(text: str) -> list[int]:
        found = words(text.casefold())[:_MOST_WORDS]
        grams = dict.fromkeys([*found, *map(" ".join, pairwise(found))])
        return [zlib.crc32(gram.encode()) % FEATURES for gram in grams]

    hashed = map(of_one, texts)
    return Sequences.joined(map(Sequences.of, iter(lambda: list(islice(hashed, 20_000)), [])))


def _encode(model: DualEncoder, texts: Sequences, rows: np.ndarray, is_reply: bool) -> torch.Tensor:
    ids, lengths = texts.padded(rows, 2 * _MOST_WORDS)
    flat = ids[np.arange(ids.shape[1]) < lengths[:, None]]
    return model(torch.from_numpy(flat), torch.from_numpy(lengths), is_reply)


def train_judge(pairs: Sequence[Pair]) -> DualEncoder:
    """Each message must pick its response from a batch, and each response its message."""
    torch.manual_seed(1)
    random = np.random.default_rng(1)
    messages = _features([last_turn(pair.message) for pair in pairs])
    responses = _features([pair.response for pair in pairs])
    model = DualEncoder()
    optimisers = [
        torch.optim.SparseAdam(model.features.parameters(), 0.01),
        torch.optim.Adam(model.sides.parameters(), 0.002),
    ]
    size = min(BATCH_SIZE, len(pairs))
    steps = min(MOST_STEPS, max(FEWEST_STEPS, EPOCHS * len(pairs) // size))
    schedules = [torch.optim.lr_scheduler.LinearLR(one, 1.0, 0.0, steps) for one in optimisers]
    for _ in range(steps):
        rows = random.choice(len(pairs), size, replace=False)
        fits = _encode(model, messages, rows, False) @ _encode(model, responses, rows, True).T
        by_message, by_response = ((SHARPNESS * fits).log_softmax(dim).diagonal() for dim in (1, 0))
        model.zero_grad()
        (-(by_message + by_response).mean()).backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
    return model


class RelevanceTest:
    """Recall@1 of 10: does the judge prefer a reply to nine human replies to other messages?

    Every system meets the same nine, and the judge reads no earlier turns.
    """

    def __init__(
        self, judge: Judge, messages: Sequence[str], references: Sequence[Sequence[str]]
    ) -> None:
        self.judge = judge
        self._messages = judge.encode(list(map(last_turn, messages)), is_reply=False)
        pool = list(dict.fromkeys(found[0] for found in references))
        vectors = judge.encode(pool, is_reply=True)
        random = np.random.default_rng(1)
        rivals = [draw_wrong_choices(pool, found, random) for found in references]
        self.possible = all(rows is not None for rows in rivals)
        if self.possible:
            self._rival_scores = np.einsum("md,mcd->mc", self._messages, vectors[np.array(rivals)])

    def __call__(self, replies: Sequence[str]) -> np.ndarray:
        """The credit of each reply. An empty one gets none."""
        scores = np.einsum("md,md->m", self._messages, self.judge.encode(replies, is_reply=True))
        credit = first_choice_credit(np.column_stack([scores, self._rival_scores]).round(5))
        return credit * np.array([bool(reply) for reply in replies])
