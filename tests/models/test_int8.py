"""8-bit layers, against the same products in float64 and the same network in fp32."""

import pytest
import torch
from torch import nn

from onmt_reat import ReatError
from onmt_reat.hardware import cpu_has
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.pretrained import hub as model_hub
from onmt_reat.models.pretrained.generator import PretrainedGenerator
from onmt_reat.models.pretrained.int8 import Int8Matrix, quantise
from onmt_reat.models.texts import Prompt, Response

import toy_hub

pytestmark = pytest.mark.skipif(not cpu_has("avx2"), reason="needs AVX2")
PROMPTS = [Prompt(("Do cooks like tea?",), ("Yes.", "No.")), Prompt(("Hello.", "Hi.", "Why?"))]


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("size", [7, 48, 192])
def test_a_product_is_near_the_true_one_and_no_row_affects_another(size):
    weight, inputs = torch.randn(40, size), torch.randn(6, size) * torch.logspace(-6, 4, 6)[:, None]
    matrix = Int8Matrix(weight)
    for row, found in zip(inputs, matrix(inputs), strict=True):
        assert error(found, weight.double() @ row.double()) < 0.025
        assert error(matrix(row[None])[0], found) < 0.005  # A tie may round the other way.
    assert not matrix(torch.zeros(1, size)).any()


def test_the_largest_values_do_not_overflow():
    ones = torch.ones(2, 255)  # An odd size is not rotated.
    torch.testing.assert_close(Int8Matrix(ones)(ones), torch.full((2, 2), 255.0))


def test_one_huge_feature_leaves_the_others_their_precision():
    weight, inputs = torch.randn(40, 256), torch.randn(6, 256)
    inputs[:, 3], weight[:, 3] = 100, 0
    rotated = error(Int8Matrix(weight)(inputs), inputs @ weight.T)
    weight, inputs = weight[:, :-1], inputs[:, :-1]  # An odd size is not rotated.
    assert rotated < error(Int8Matrix(weight)(inputs), inputs @ weight.T) / 2


def test_siblings_that_read_different_inputs_get_their_own_products():
    layers = nn.ModuleDict({name: nn.Linear(64, 8) for name in ("q_proj", "k_proj", "v_proj")})
    one, other = torch.randn(2, 3, 64)
    calls = [("q_proj", one), ("k_proj", other), ("v_proj", other), ("k_proj", one)]
    expected = [layers.requires_grad_(False)[name](inputs) for name, inputs in calls]
    quantise(layers)
    for (name, inputs), truth in zip(calls, expected, strict=True):
        assert error(layers[name](inputs), truth) < 0.025


def measured(generator, replies):
    """Their log-probabilities, and the adapters' gradient."""
    found, _ = generator.log_probs_with_earlier(PROMPTS, replies, [{}, {}])
    gradients = torch.autograd.grad(found.sum(), list(generator.trained_weights().values()))
    return found, torch.cat([gradient.flatten() for gradient in gradients])


def test_a_real_models_gradient_keeps_its_direction():
    """A tiny model has too few tokens, and is too unsure of them, to show what can go wrong."""
    try:
        backbone = model_hub.pinned("HuggingFaceTB/SmolLM2-135M-Instruct")
    except ReatError as error:
        pytest.skip(str(error))
    generator = PretrainedGenerator(Architecture(reat_backbone=backbone), None).eval()
    likely = (
        "Yes, cooks like tea, and many of them drink it every day.",
        "I am sorry, but I do not know. Is there anything else that I can help you with?",
    )
    replies = [generator.tokenised(Response(text)) for text in likely]
    generator.set_precision(torch.float32)
    _, expected = measured(generator, replies)
    generator.quantise_frozen_layers()
    assert torch.cosine_similarity(measured(generator, replies)[1], expected, 0) > 0.97


@pytest.mark.parametrize("name", toy_hub.CHAT_MODELS)
def test_log_probs_and_the_adapters_gradients_stay_near_those_in_fp32(hub, name):
    generator = PretrainedGenerator(Architecture(reat_backbone=str(hub / name)), None).eval()
    replies = [generator.tokenised(Response(text)) for text in ("Cooks love tea.", "Because.")]
    expected, expected_gradient = measured(generator, replies)
    generator.quantise_frozen_layers()
    found, gradient = measured(generator, replies)
    assert error(found, expected) < 0.005 and error(gradient, expected_gradient) < 0.08
    # GPT-2's only `nn.Linear` is its output layer, which stays exact.
    assert (error(found, expected) > 0) == (name != "gpt2")

    generator = PretrainedGenerator(generator.architecture, None)
    generator.freeze(torch.float32, int8=True)
    frozen = generator.log_probs(generator.encode(PROMPTS), [[one] for one in replies])
    assert 0 < error(frozen[:, 0], expected) < 0.005
