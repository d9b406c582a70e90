"""Word2Vec embeddings of the training tokens (section 4.3)."""

from tempfile import NamedTemporaryFile

import numpy as np
import torch
from torch.nn.functional import normalize

from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.errors import ReatError

MOST_EPOCHS = 10
TOKEN_BUDGET = 25_000_000  # A large corpus needs fewer passes.
# Without character n-grams, fastText is Word2Vec. With several threads, no two runs would agree.
_CBOW = {
    "model": "cbow",
    "maxn": 0,
    "bucket": 0,
    "minCount": 1,
    "t": 1e-3,
    "thread": 1,
    "verbose": 0,
}


def train_embeddings(
    pairs: TokenisedPairs, vocabulary_size: int, size: int, seed: int
) -> torch.Tensor:
    """`(vocabulary, size)` centred vectors of length 1. Unseen tokens get random ones."""
    if not size:
        return torch.empty(vocabulary_size, 0)
    from fasttext import train_unsupervised

    sentences = Sequences.joined([pairs.messages, pairs.responses])
    epochs = min(MOST_EPOCHS, max(1, round(TOKEN_BUDGET / len(sentences.ids))))
    with NamedTemporaryFile("w") as corpus:
        # fastText takes no seed from Python, so ours decides the order of the sentences.
        order = np.random.default_rng(seed).permutation(len(sentences))
        corpus.writelines(" ".join(map(str, sentences[row])) + "\n" for row in order)
        corpus.flush()
        model = train_unsupervised(corpus.name, dim=size, epoch=epochs, **_CBOW)
    tokens = [word for word in model.words if word.isdecimal()]  # It adds an end of line.
    learnt = torch.from_numpy(np.stack([model[token] for token in tokens]))
    vectors = torch.randn(vocabulary_size, size, generator=torch.Generator().manual_seed(seed))
    vectors[list(map(int, tokens))] = learnt - learnt.mean(0)
    vectors = normalize(vectors)
    # Frequent tokens still share a direction, which would push an LSTM one way at every step.
    shares = torch.from_numpy(
        np.bincount(sentences.ids, minlength=vocabulary_size) / len(sentences.ids)
    )
    return normalize(vectors - shares.float() @ vectors)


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
