import numpy as np
import pytest
import torch
from torch import nn

from onmt_reat.corpus.sequences import Sequences
from onmt_reat.models.gru import GRU
from onmt_reat.models.inputs import Padded
from onmt_reat.models.matching import score_groups
from onmt_reat.models.ranker import GRU_UNITS, MAX_TOKENS, Ranker
from onmt_reat.models.recurrent import Bidirectional
from onmt_reat.retrieval import reranking

import toy


def test_gru_is_pytorchs():
    torch.manual_seed(0)
    ours, stock = GRU(4, 6).double(), nn.GRU(4, 6).double()
    stock.load_state_dict(ours.state_dict())
    inputs = torch.randn(7, 3, 4, dtype=torch.float64)
    results = []
    for gru in (ours, stock):
        states, _ = gru(inputs)
        results.append([states, *torch.autograd.grad(states.sin().sum(), list(gru.parameters()))])
    torch.testing.assert_close(*results)


def plain_score(ranker, message, response):
    """One pair, on a full-size grid, with PyTorch's own bidirectional GRU."""
    gru = nn.GRU(ranker.embeddings.weight.shape[1], GRU_UNITS, bidirectional=True)
    reverse = {f"{name}_reverse": w for name, w in ranker.gru.leftward.state_dict().items()}
    gru.load_state_dict(ranker.gru.rightward.state_dict() | reverse)
    m, r = (ranker.embeddings.weight[text[:MAX_TOKENS]] for text in (message, response))
    grid = torch.zeros(2, MAX_TOKENS, MAX_TOKENS)
    grid[0, : len(m), : len(r)] = m @ r.T
    grid[1, : len(m), : len(r)] = gru(m)[0] @ gru(r)[0].T
    pooled = nn.functional.max_pool2d(ranker.convolution(grid).relu(), 3)
    pooled[:, (len(m) + 2) // 3 :] = pooled[:, :, (len(r) + 2) // 3 :] = 0
    return ranker.output(ranker.hidden(pooled.permute(1, 2, 0).flatten()).tanh()).item()


@torch.no_grad()
def test_batched_scores_are_those_of_each_pair_alone(monkeypatch):
    monkeypatch.setattr(reranking, "_PAIRS_IN_A_BLOCK", 17)
    monkeypatch.setattr(reranking, "_TEXTS_IN_A_BATCH", 3)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    ranker = Ranker(30, 6).eval()
    messages, responses = (toy.random_sentences(rng, 8, 30, 1, 60) for _ in range(2))
    left, right = rng.integers(8, size=(2, 40))
    found = reranking.score_pairs(
        ranker, Sequences.of(messages), Sequences.of(responses), left, right
    )
    expected = [
        plain_score(ranker, messages[m], responses[r]) for m, r in zip(left, right, strict=True)
    ]
    assert np.std(expected) > 0.01
    assert found.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_texts_end_to_end_get_the_states_and_gradients_of_each_alone(seed):
    torch.manual_seed(seed)
    ours, stock = Bidirectional(GRU, 4, 12).double(), nn.GRU(4, 6, bidirectional=True).double()
    for own, weight in zip(ours.parameters(), stock.parameters(), strict=True):
        weight.data = own.data.clone()
    table = torch.randn(9, 4, dtype=torch.float64, requires_grad=True)
    lengths = torch.tensor([0, 3, *torch.randint(7, (5,))])
    places = torch.randint(9, (int(lengths.sum()),))
    alone = [stock(text)[0] for text in table[places].split(lengths.tolist()) if len(text)]
    results = [
        [states, *torch.autograd.grad(states.sin().sum(), [table, *gru.parameters()])]
        for gru, states in (
            (ours, ours.read_places(table, places, lengths)),
            (stock, torch.cat(alone)),
        )
    ]
    torch.testing.assert_close(*results)


@torch.no_grad()
def test_a_groups_scores_are_those_of_each_pair_alone(monkeypatch):
    monkeypatch.setattr("onmt_reat.models.matching._PAIRS_IN_A_BATCH", 4)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    ranker = Ranker(30, 6).eval()
    sides = [toy.random_sentences(rng, 8, 30, 1, 60) for _ in range(2)]
    padded = (Padded.of(Sequences.of(side), np.arange(8), MAX_TOKENS, "cpu") for side in sides)
    groups = zip(*(ranker.encode(texts).split(3) for texts in padded), strict=True)
    pairs = [(m, r) for m in range(8) for r in range(8) if m // 3 == r // 3]
    expected = [plain_score(ranker, sides[0][m], sides[1][r]) for m, r in pairs]
    assert score_groups(ranker, groups).tolist() == pytest.approx(expected, abs=1e-4)


@torch.no_grad()
def test_texts_with_no_tokens_get_a_score():
    empty, rows = Sequences.of([[], []]), np.arange(2)
    scores = reranking.score_pairs(Ranker(30, 6).eval(), empty, empty, rows, rows)
    assert np.isfinite(scores).all()
