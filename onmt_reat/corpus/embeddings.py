"""Word2Vec embeddings of the training tokens (section 4.3)."""

import torch
from torch.nn.functional import normalize

from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.errors import ReatError

MOST_EPOCHS = 10
TOKEN_BUDGET = 25_000_000  # A large corpus needs fewer passes.


def train_embeddings(
    pairs: TokenisedPairs, vocabulary_size: int, size: int, seed: int
) -> torch.Tensor:
    """`(vocabulary, size)` centred vectors of length 1. Unseen tokens get random ones."""
    from gensim.models import Word2Vec  # Slow to import, and only `prepare` needs it.

    sentences = Sequences.joined([pairs.messages, pairs.responses])
    epochs = min(MOST_EPOCHS, max(1, round(TOKEN_BUDGET / len(sentences.ids))))
    # One worker: with more, the result differs from run to run.
    model = Word2Vec(sentences, vector_size=size, min_count=1, epochs=epochs, seed=seed, workers=1)
    learnt = torch.from_numpy(model.wv.vectors)
    vectors = torch.randn(vocabulary_size, size, generator=torch.Generator().manual_seed(seed))
    vectors[[int(token) for token in model.wv.index_to_key]] = learnt - learnt.mean(0)
    return normalize(vectors)


def resized(vectors: torch.Tensor, size: int) -> torch.Tensor:
    """The vectors themselves, or their first `size` principal components at length 1."""
    if size > vectors.shape[1]:
        raise ReatError(
            f"-word_vec_size {size} is more than the {vectors.shape[1]} that were prepared: "
            f"prepare again with --embedding-size {size}"
        )
    if size == vectors.shape[1]:
        return vectors
    _, axes = torch.linalg.eigh(vectors.T.double() @ vectors.double())
    return normalize(vectors @ axes[:, -size:].float())
