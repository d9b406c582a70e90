"""How often the ranker, and BM25, put a held-out response above nine wrong ones."""

from collections.abc import Sequence

import numpy as np

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.retrieval.lucene import temporary_searcher
from onmt_reat.retrieval.reranking import PairScorer

CHOICES = 10
MOST_MESSAGES = 2_000


def first_choice_credit(scores: np.ndarray) -> np.ndarray:
    """For `(questions, choices)`: 1 where the first choice wins. A tie shares the credit."""
    at_top = scores == scores.max(axis=1, keepdims=True)
    return at_top[:, 0] / at_top.sum(axis=1)


def draw_wrong_choices(
    pool: Sequence[str], right: Sequence[str], random: np.random.Generator
) -> list[int] | None:
    """Nine rows of a pool of distinct responses, none of them right. None if there are fewer."""
    drawn = random.choice(len(pool), min(len(pool), CHOICES - 1 + len(right)), replace=False)
    excluded = set(right)
    wrong = [row for row in drawn.tolist() if pool[row] not in excluded][: CHOICES - 1]
    return wrong if len(wrong) == CHOICES - 1 else None


def measure_recall(score: PairScorer, pairs: Sequence[Pair], seed: int) -> dict[str, float] | None:
    """Both methods get the same questions. None if the pairs are too few to make any."""
    random = np.random.default_rng(seed)
    own_responses = responses_by_message(pairs)
    messages = list(own_responses)
    messages = [messages[row] for row in random.permutation(len(messages))[:MOST_MESSAGES]]
    answers = [own_responses[m][random.integers(len(own_responses[m]))] for m in messages]
    responses = list(dict.fromkeys(answers))
    row_of = {response: row for row, response in enumerate(responses)}

    asked, questions = [], []
    for message, answer in zip(messages, answers, strict=True):
        if wrong := draw_wrong_choices(responses, own_responses[message], random):
            asked.append(message)
            questions.append([row_of[answer], *wrong])
    if not asked:
        return None

    choices = np.array(questions)
    rows = np.repeat(np.arange(len(asked)), CHOICES)
    ranker_scores = score(asked, responses, rows, choices.ravel())
    return {
        "messages": len(asked),
        "ranker": float(first_choice_credit(ranker_scores.reshape(choices.shape)).mean()),
        "bm25": float(first_choice_credit(_bm25_scores(asked, responses, choices)).mean()),
    }


def _bm25_scores(messages: list[str], responses: list[str], choices: np.ndarray) -> np.ndarray:
    """Lucene's score of each choice, with the message as the query."""
    with temporary_searcher(responses) as searcher:
        return np.array(
            [
                searcher.scores(text, rows.tolist())
                for text, rows in zip(messages, choices, strict=True)
            ]
        )
