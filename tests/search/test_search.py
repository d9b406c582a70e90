import dataclasses
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onmt.translate import BeamSearch, GNMTGlobalScorer

from onmt_reat.corpus.sequences import BOS, EOS, PAD, UNK
from onmt_reat.models.inputs import Padded
from onmt_reat.search.beam import top_k
from onmt_reat.search.decoding import score_responses, search
from onmt_reat.search.sampling import inverse_cdf, sample
from onmt_reat.search.settings import SearchSettings

import toy

MESSAGES = 12


@pytest.fixture(params=toy.DESIGNS)
def setup(request):
    generator, rng = toy.random_generator(3, **toy.DESIGNS[request.param])
    with torch.no_grad():
        generator.output.weight *= 4
        generator.output.bias[EOS] += 1
    prompts = toy.random_prompts(rng, MESSAGES, generator)

    def run(settings, batch_size=64):
        return search(generator, prompts, settings, batch_size)

    return SimpleNamespace(generator=generator, prompts=prompts, search=run)


@torch.no_grad()
def next_log_probs(setup, row, prefixes):
    """By reading each whole prefix again, as in training."""
    memory = setup.generator.encode([setup.prompts[row]])
    lengths = torch.full((1, len(prefixes)), prefixes.shape[1])
    steps = setup.generator.decoder(memory, Padded(prefixes[None], lengths))
    last = steps.map(lambda tensor: tensor[0, :, -1])
    return setup.generator.output_layer(torch.float32)(last).log_softmax(-1)


def stock_beam_search(setup, row, s):
    scorer = GNMTGlobalScorer(s.alpha, 0, s.length_penalty, "none")
    repeatable = set(map(int, s.ignore_when_blocking))
    beam = BeamSearch(
        *(s.width, 1, PAD, BOS, EOS, UNK, BOS, s.n_best, scorer, max(1, s.min_length)),
        *(s.max_length, False, s.block_ngram_repeat, repeatable, False, 0.0, s.ban_unk_token),
    )
    beam.initialize(torch.zeros(1, 1, 1), torch.ones(1))
    while not beam.done:
        log_probs = next_log_probs(setup, row, beam.alive_seq)
        log_probs[:, toy.Numbers.unwritable] = -65504
        beam.advance(log_probs, None)
        if any(beam.is_finished_list[0]):
            beam.update_finished()
    return [ids.tolist() for ids in beam.predictions[0]], beam.scores[0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"beam_size": 1},
        {"n_best": 5},
        {"length_penalty": "none", "n_best": 2},
        {"length_penalty": "wu", "alpha": 0.7, "n_best": 3},
        {"min_length": 6, "ban_unk_token": True},
        {"max_length": 3, "n_best": 4},
        {"min_length": 9, "block_ngram_repeat": 2},
        {"min_length": 9, "block_ngram_repeat": 3, "ignore_when_blocking": ("5", "9", "12")},
    ],
    ids=str,
)
def test_beam_search_returns_what_opennmts_returns(setup, options):
    settings = SearchSettings(**{"max_length": 12, **options})
    for row, found in enumerate(setup.search(settings)):
        ids, scores = stock_beam_search(setup, row, settings)
        assert [hypothesis.ids for hypothesis in found] == ids
        assert [hypothesis.score for hypothesis in found] == pytest.approx(scores, abs=1e-4)


SAMPLING = {"random_sampling_topk": -1, "seed": 4}


@pytest.mark.parametrize(
    "options", [{}, SAMPLING, {"max_length_ratio": 0.5}, {"block_ngram_repeat": 2}]
)
def test_a_reply_does_not_depend_on_its_batch(setup, options):
    settings = SearchSettings(n_best=3, max_length=12, **options)
    results = [[[h.ids for h in found] for found in setup.search(settings, n)] for n in (1, 5, 64)]
    assert results[0] == results[1] == results[2]
    assert len({tuple(found[0]) for found in results[0]}) > 1


def test_scoring_equals_decoding(setup):
    best = [one for (one,) in setup.search(SearchSettings(length_penalty="none", max_length=12))]
    scores = score_responses(setup.generator, setup.prompts, best, batch_size=5)
    assert [one.score for one in best] == pytest.approx(scores.tolist(), abs=1e-4)


@pytest.mark.parametrize("options", [{}, SAMPLING])
@pytest.mark.parametrize("size", [1, 2])
def test_blocked_ngrams_never_repeat(setup, options, size):
    settings = SearchSettings(min_length=9, max_length=12, block_ngram_repeat=size, **options)
    for (best,) in setup.search(settings):
        ngrams = [tuple(best.ids[i : i + size]) for i in range(len(best.ids) - size + 1)]
        assert len(set(ngrams)) == len(ngrams) >= 8


@pytest.mark.parametrize("options", [{}, SAMPLING, {"max_length": 1}])
def test_a_model_that_wants_to_say_nothing_still_replies(setup, options):
    with torch.no_grad():
        setup.generator.output.bias[[EOS, 7]] += 30
    settings = SearchSettings(**{"max_length": 6, **options})
    setup.generator.tokenizer.invisible.append(7)
    for (best,) in setup.search(settings):
        assert set(best.ids) - {EOS, 7}


@pytest.mark.parametrize(
    ("temperature", "k", "p"), [(1, -1, 0), (0.6, -1, 0), (1, 3, 0), (1, 0, 0.7), (0, -1, 0)]
)
def test_samples_follow_the_models_distribution(setup, temperature, k, p):
    draws = 2000
    memory = setup.generator.encode([setup.prompts[4]])
    evenly = ((torch.arange(draws) + 0.5) / draws).view(1, draws, 1)
    (drawn,) = sample(setup.generator, memory, evenly, temperature, k, p)
    counts = Counter(hypothesis.ids[0] for hypothesis in drawn)

    expected = (next_log_probs(setup, 4, torch.tensor([[BOS]]))[0] / (temperature or 1e-5)).softmax(
        0
    )
    ranked = expected.argsort(descending=True)
    kept = k if k > 0 else int((expected[ranked].cumsum(0) < p).sum()) + 1 if p else 20
    expected[ranked[kept:]] = 0
    found = [counts[token] / draws for token in range(20)]
    assert found == pytest.approx((expected / expected.sum()).tolist(), abs=2 / draws)


def test_training_samples_are_scored_as_the_policy_gradient_scores_them(setup):
    memory = setup.generator.encode(setup.prompts)
    drawn = sample(setup.generator, memory, torch.rand(MESSAGES, 3, 9), 0.6)
    expected = torch.tensor([[one.score for one in group] for group in drawn])
    found = setup.generator.log_probs(memory, drawn, 0.6)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_only_a_seed_makes_samples_repeat(setup):
    seeded = SearchSettings(beam_size=1, **SAMPLING)
    unseeded = dataclasses.replace(seeded, seed=-1)
    assert setup.search(seeded) == setup.search(seeded)
    assert setup.search(unseeded) != setup.search(unseeded)


@given(st.integers(1, 4000), st.integers(0, 99))
def test_inverse_cdf_is_a_search_of_the_running_sum(size, seed):
    torch.manual_seed(seed)
    weights = torch.rand(6, size, dtype=torch.float64) * (torch.rand(6, size) < 0.3)
    weights[:, seed % size] += 0.1
    uniforms = torch.rand(6, dtype=torch.float64)
    uniforms[0], uniforms[1] = 0, 1 - 1e-9
    running = weights.cumsum(1)
    expected = torch.searchsorted(running, uniforms[:, None] * running[:, -1:], right=True)
    assert torch.equal(inverse_cdf(weights, uniforms), expected.squeeze(1))


@given(st.integers(5, 9000), st.integers(1, 5))
def test_top_k_is_pytorchs(size, k):
    torch.manual_seed(size)
    scores = torch.randn(4, size)
    scores[0, -1] = 9
    torch.testing.assert_close(top_k(scores, k), tuple(scores.topk(k)))
