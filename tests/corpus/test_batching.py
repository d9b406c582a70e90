import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus import batching
from onmt_reat.corpus.batching import BatchOrder


@given(st.integers(1, 700), st.integers(1, 9))
def test_each_epoch_holds_every_pair_once(pairs, size):
    lengths = np.random.default_rng(pairs).integers(1, 30, (pairs, 3))
    order = BatchOrder(lengths, size, (1,))
    count = order.batches_in_an_epoch
    for epoch in range(2):
        batches = [order[epoch * count + place] for place in range(count)]
        assert sorted(np.concatenate(batches)) == list(range(pairs))
        assert sum(len(batch) != size for batch in batches) <= 1


def test_order_depends_on_the_seed_and_the_epoch_alone():
    lengths = np.ones((100, 1))
    first, same, other = (BatchOrder(lengths, 10, (seed,)) for seed in (1, 1, 2))
    seen = [first[number].tolist() for number in range(30)]
    assert same[25].tolist() == seen[25]
    assert seen[0] not in (seen[10], other[0].tolist())


def test_batches_need_little_padding():
    lengths = np.random.default_rng(0).integers(1, 50, (8192, 2))
    padded = sum(len(b) * lengths[b].max(0).sum() for b in batching.similar_batches(lengths, 32))
    assert padded < 1.1 * lengths.sum()
