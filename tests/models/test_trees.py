"""The lean Llama and its trees of tokens, against transformers reading each whole chat."""

import random

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from onmt_reat.models.pretrained import int8, kernels, trees
from onmt_reat.models.pretrained.llama import Llama
from onmt_reat.models.pretrained.trees import PromptReader

VOCABULARY = 3  # So few that replies and prompts often share their starts.


@pytest.fixture(params=[1, 2, 4], ids="{} heads of keys".format)
def networks(request, monkeypatch):
    """Ours, with exact products in place of 8-bit ones, and the same weights in float64."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 128, "num_hidden_layers": 2, "head_dim": 8}
    heads = {"num_attention_heads": 4, "num_key_value_heads": request.param}
    config = AutoConfig.for_model("llama", vocab_size=VOCABULARY, **sizes, **heads)
    own, stock = (AutoModelForCausalLM.from_config(config).requires_grad_(False) for _ in "ab")
    for weight in own.parameters():
        weight.normal_(0, 0.4)
    stock.load_state_dict(own.state_dict())
    monkeypatch.setattr(int8, "BoundedProduct", lambda weight: lambda rows: rows @ weight.T)
    monkeypatch.setattr(trees, "_SPARE_PLACES", 2)  # So that caches must grow.
    int8.quantise(own)
    return Llama(own), lambda ids: stock.double()(torch.tensor([ids])).logits[0, -1].float()


def counted(llama, monkeypatch):
    """The number of tokens in each of its later readings."""
    counts, read = [], llama.read

    def counting(pieces, *rest):
        counts.append(sum(len(piece.ids) for piece in pieces))
        return read(pieces, *rest)

    monkeypatch.setattr(llama, "read", counting)
    return counts


@pytest.mark.parametrize("seed", range(3))
def test_any_walk_through_the_replies_gets_the_logits_of_each_whole_chat(networks, seed):
    (llama, truth), draw = networks, random.Random(seed)
    reader, paths = PromptReader(llama), 3

    def tokens(count):
        return draw.choices(range(VOCABULARY), k=count)

    for _ in range(3):
        prompts = [tokens(draw.randint(1, 5)) for _ in range(3)]
        state, chats = reader.start(prompts, paths), [ids for ids in prompts for _ in range(paths)]
        for _ in range(5):
            wanted = [True, *(draw.random() < 0.6 for _ in chats[1:])]
            expected = [
                truth(ids) for ids, is_wanted in zip(chats, wanted, strict=True) if is_wanted
            ]
            found = state.logits(torch.tensor(wanted).view(-1, paths))
            torch.testing.assert_close(found, torch.stack(expected), atol=1e-3, rtol=1e-3)
            firsts = [n for n in range(0, len(chats), paths) if not n or draw.random() < 0.9]
            rows = [first + draw.randrange(paths) for first in firsts for _ in range(paths)]
            added = tokens(len(rows))
            state.advance(*(torch.tensor(one).view(-1, paths) for one in (added, rows)))
            chats = [[*chats[row], token] for row, token in zip(rows, added, strict=True)]
        ends = [tokens(2) for _ in chats]
        expected = [truth(ids + end) for ids, end in zip(chats, ends, strict=True)]
        found = state.read(torch.tensor(ends))[:, -1]
        torch.testing.assert_close(found, torch.stack(expected), atol=1e-3, rtol=1e-3)


def test_nothing_is_read_twice_or_unwanted(networks, monkeypatch):
    reader, counts = PromptReader(networks[0]), counted(networks[0], monkeypatch)
    state = reader.start([[0, 1, 2, 2]], 4)
    first = state.logits()
    state.advance(torch.tensor([[1, 1, 2, 0]]))
    state.logits(torch.tensor([[True, True, True, False]]))
    assert counts == [4, 2]
    assert torch.equal(reader.start([[0, 1, 2, 2]], 4).logits(), first)
    reader.start([[0, 1, 2, 0, 0]], 4)
    assert counts == [4, 2, 2]


def test_the_oldest_prompts_are_forgotten_once_they_take_too_much(networks, monkeypatch):
    reader, counts = PromptReader(networks[0]), counted(networks[0], monkeypatch)
    monkeypatch.setattr(trees, "_BYTES_KEPT", networks[0].new_cache(5).nbytes)  # Two of these.
    for first in (0, 1, 0, 2, 0, 1):
        reader.start([[first, 0]], 1)
    assert counts == [2, 2, 2, 2]


def test_a_gate_is_swiglu_however_large_its_input():
    gates = torch.tensor([-1e4, -40, -20, -8, -3, -0.5, 0, 0.5, 3, 8, 20, 40, 1e4])
    product = torch.stack([gates, torch.full_like(gates, 2)], 1) / 4
    levelled, scales = np.empty((len(gates), 1), np.float32), np.full(len(gates), 4, np.float32)
    kernels.gate(product.numpy(), levelled, scales)
    expected = 2 * torch.nn.functional.silu(gates.double())
    np.testing.assert_allclose(levelled[:, 0] * scales, expected, rtol=1e-5, atol=1e-5)
