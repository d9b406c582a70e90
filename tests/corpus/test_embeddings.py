import numpy as np
import pytest
import torch

from onmt_reat.corpus.embeddings import resized, train_embeddings
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.errors import ReatError


def test_tokens_of_one_topic_lie_together_at_any_size():
    rng = np.random.default_rng(0)
    topics = [np.arange(4, 54), np.arange(54, 104)]
    texts = Sequences.of([rng.choice(topics[n % 2], 10).tolist() for n in range(1000)])
    vectors = train_embeddings(TokenisedPairs(texts, texts, np.arange(1000)), 110, 16, seed=1)
    for found in (vectors, resized(vectors, 4)):
        torch.testing.assert_close(found.norm(dim=1), torch.ones(110))
        assert (found[4:54] @ found[4:54].T).mean() > 0.5 > (found[4:54] @ found[54:104].T).max()
    with pytest.raises(ReatError, match="--embedding-size 17"):
        resized(vectors, 17)


def test_the_seed_decides_the_vectors():
    texts = Sequences.of(np.random.default_rng(0).integers(4, 50, (200, 8)).tolist())
    pairs = TokenisedPairs(texts, texts, np.arange(200))
    first, again, other = (train_embeddings(pairs, 50, 8, seed)[4:] for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.allclose(first, other)
