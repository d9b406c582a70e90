from functools import partial

import pytest
import torch

from onmt_reat.hardware import cpu_has
from onmt_reat.models import dense, recurrent
from onmt_reat.models.dropout import Dropout
from onmt_reat.models.lstm import decoder
from onmt_reat.models.lstm.discriminator import LstmDiscriminator

import equations
import toy

MESSAGES, PATHS = 5, 2
TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-4}


def log_probs_of(generator, temperature=1.0):
    return lambda prompts, y: generator.log_probs(generator.encode(prompts), y, temperature)


def compare(model, compute, equation, prompts, replies, reads_candidates, dtype):
    """Values and the gradient of every weight, against the transcription."""
    weights = {n: p.detach().double().requires_grad_() for n, p in model.named_parameters()}
    expected = []
    for prompt, group in zip(prompts, replies, strict=True):
        candidates = list(map(toy.ids_of, prompt.candidates)) if reads_candidates else None
        expected += [equation(weights, toy.ids_of(prompt.turns[0]), candidates, y) for y in group]
    factors = torch.randn(len(expected), dtype=torch.float64)
    (torch.stack(expected) @ factors).backward()

    model.to(dtype)
    found = compute(prompts, toy.responses(replies))
    (found.flatten().double() @ factors).backward()
    close = {"atol": TOLERANCES[dtype], "rtol": TOLERANCES[dtype]}
    torch.testing.assert_close(found.flatten().double(), torch.stack(expected), **close)
    for name, parameter in model.named_parameters():
        reference = weights[name].grad
        assert reference.abs().max() > 0, name
        torch.testing.assert_close(parameter.grad.double(), reference, **close)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("reads", "slots", "temperature"), [(True, 2, 1.0), (True, 3, 0.6), (True, 1, 1), (False, 2, 1)]
)
@pytest.mark.parametrize("copies", [False, True])
def test_generator_is_equations_11_to_16(reads, slots, temperature, dtype, copies):
    generator, rng = toy.random_generator(
        slots, reat_generator_candidates=reads, candidate_count=slots, reat_copy=copies
    )
    prompts = toy.random_prompts(rng, MESSAGES, generator)
    replies = [toy.random_sentences(rng, PATHS, 20, shortest=1) for _ in range(MESSAGES)]
    compare(
        generator,
        log_probs_of(generator, temperature),
        lambda *arguments: equations.generator(*arguments, temperature, toy.NUMERIC),
        prompts,
        replies,
        reads,
        dtype,
    )


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("reads", "slots", "memory"),
    [(True, 2, False), (True, 3, False), (False, 2, False), (True, 2, True)],
)
def test_discriminator_is_equations_7_to_10(reads, slots, memory, dtype, monkeypatch):
    monkeypatch.setattr(recurrent, "_ROWS_IN_A_LENGTH_GROUP", 4)
    design = {"candidate_count": slots, "reat_discriminator_candidates": reads}
    design["reat_discriminator_memory"] = memory
    model, rng = toy.random_model(LstmDiscriminator, slots, **design)
    replies = [toy.random_sentences(rng, PATHS, 20) for _ in range(MESSAGES)]
    replies[3][0] = []
    compare(
        model,
        lambda prompts, y: model(prompts, y).sigmoid(),
        lambda *inputs: equations.discriminator(*inputs, memory),
        toy.random_prompts(rng, MESSAGES, model),
        replies,
        reads,
        dtype,
    )


@pytest.mark.parametrize("kind", ["ms2s", "edit"])
def test_baselines_are_their_definitions(kind):
    generator, rng = toy.random_generator(1, 12, encoder_type=kind, decoder_type=kind)
    prompts = toy.random_prompts(rng, MESSAGES, generator)
    replies = [toy.random_sentences(rng, PATHS, 12, shortest=1) for _ in range(MESSAGES)]
    compare(
        generator,
        log_probs_of(generator),
        getattr(equations, kind),
        prompts,
        replies,
        True,
        torch.float64,
    )


@pytest.mark.parametrize("kind", toy.DESIGNS)
def test_dropping_finished_messages_changes_nothing(kind):
    generator, rng = toy.random_generator(2, 12, **toy.DESIGNS[kind])
    prompts = toy.random_prompts(rng, MESSAGES, generator)
    longest = [9, 1, 17, 5, 13]
    assert decoder._steps_to_drop_finished(torch.tensor(longest)) == [5, 9, 13]
    replies = [[rng.integers(4, 12, n).tolist() for n in (1, most)] for most in longest]
    equation = (
        equations.edit if kind == "edit" else partial(equations.generator, numeric=toy.NUMERIC)
    )
    compare(generator, log_probs_of(generator), equation, prompts, replies, True, torch.float64)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    layer, ones = Dropout(share), torch.ones(401, 499)
    found = layer(ones)
    dropped = (found == 0).flatten().double()
    assert dropped.mean() == pytest.approx(share, abs=0.004)
    assert found.mean() == pytest.approx(1, abs=0.01)
    for shift in (1, 2, 3, 4):
        assert (dropped * dropped.roll(shift)).mean() == pytest.approx(share**2, abs=0.004)
    assert torch.equal(layer.eval()(ones), ones)


@pytest.mark.parametrize("copies", [False, True])
def test_bf16_stays_near_fp32_in_values_and_gradients(monkeypatch, copies):
    monkeypatch.setattr(dense, "_BLOCK", 7)
    generator, rng = toy.random_generator(0, reat_copy=copies)
    prompts = toy.random_prompts(rng, 16, generator)
    replies = toy.responses([toy.random_sentences(rng, 1, 20, 1) for _ in range(16)])
    results = []
    for precision in (torch.float32, torch.bfloat16):
        generator.zero_grad()
        generator.set_precision(precision)
        log_probs = log_probs_of(generator)(prompts, replies)
        log_probs.sum().backward()
        results.append((log_probs, torch.cat([p.grad.flatten() for p in generator.parameters()])))
    (exact, exact_gradient), (rounded, rounded_gradient) = results
    assert not torch.equal(exact, rounded)
    torch.testing.assert_close(rounded, exact, rtol=0.01, atol=0.02)
    assert torch.cosine_similarity(exact_gradient, rounded_gradient, dim=0) > 0.999


@pytest.mark.skipif(not cpu_has("avx2"), reason="needs AVX2")
@pytest.mark.parametrize("copies", [False, True])
def test_int8_stays_near_fp32(copies):
    generator, rng = toy.random_generator(0, reat_copy=copies)
    prompts = toy.random_prompts(rng, 16, generator)
    replies = toy.responses([toy.random_sentences(rng, 1, 20, 1) for _ in range(16)])
    exact = log_probs_of(generator)(prompts, replies).detach()
    generator.freeze(torch.float32, int8=True)
    assert not torch.equal(log_probs_of(generator)(prompts, replies), exact)
    torch.testing.assert_close(
        log_probs_of(generator)(prompts, replies), exact, rtol=0.005, atol=0.01
    )
