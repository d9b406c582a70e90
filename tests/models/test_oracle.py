"""With the human reply among its candidates, each of the paper's models must learn to use it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from onmt_reat.corpus.sequences import BOS, EOS
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.lstm.decoder import Unrolling
from onmt_reat.models.lstm.discriminator import LstmDiscriminator
from onmt_reat.models.lstm.generator import LstmGenerator
from onmt_reat.models.texts import Prompt
from onmt_reat.search.decoding import search
from onmt_reat.search.settings import SearchSettings
from onmt_reat.training.objectives import discriminator_loss

import toy

FIRST, WORDS = EOS + 1, 6


def task(rng, size, length):
    """Random replies, each in a random slot beside a candidate of words that no reply has."""
    messages, human, others = rng.integers(FIRST, FIRST + WORDS, (3, size, length)).tolist()
    useless = rng.integers(FIRST + WORDS, FIRST + 2 * WORDS, (size, length)).tolist()
    slots = rng.integers(2, size=size)
    prompts = [
        Prompt((toy.text_of(message),), tuple(map(toy.text_of, found[::-1] if slot else found)))
        for message, slot, *found in zip(messages, slots, human, useless, strict=True)
    ]
    return SimpleNamespace(prompts=prompts, human=human, others=others, slots=slots)


def trained(kind, loss, steps, length=3, **design):
    """The model, and pairs that it has not seen."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = kind(
        Architecture(16, 32, **design), SimpleNamespace(tokenizer=toy.Numbers(FIRST + 2 * WORDS))
    )
    adam = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    for _ in range(steps):
        adam.zero_grad()
        loss(model, task(rng, 32, length)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        adam.step()
    return model.eval(), task(rng, 200, length)


def test_the_generator_attends_to_the_human_reply_and_reproduces_it():
    def loss(generator, batch):
        targets = toy.responses([[*ids, EOS]] for ids in batch.human)
        return -generator.log_probs(generator.encode(batch.prompts), targets).mean()

    generator, test = trained(LstmGenerator, loss, 250)
    found = search(generator, test.prompts, SearchSettings(beam_size=1))
    replies = [toy.ids_of(best.text) for (best,) in found]
    assert np.mean([a == b for a, b in zip(replies, test.human, strict=True)]) > 0.9  # Chance: 0.5%

    with torch.no_grad():
        unrolling = Unrolling(generator.decoder, generator.encode(test.prompts), 1, traced=True)
        unrolling.read(torch.tensor([[[BOS, *ids[:-1]]] for ids in test.human]))
    beta = unrolling.attention_weights()["candidates"].beta
    for slot in (0, 1):
        assert beta[test.slots == slot, slot].mean() > 0.9


@pytest.mark.parametrize(("length", "memory", "least"), [(3, False, 0.93), (12, True, 0.65)])
def test_the_discriminator_tells_the_human_reply_from_one_just_as_likely(length, memory, least):
    def logits(discriminator, batch):
        replies = toy.responses(zip(batch.human, batch.others, strict=True))
        return discriminator(batch.prompts, replies)

    discriminator, test = trained(
        LstmDiscriminator,
        lambda *a: discriminator_loss(logits(*a)),
        400,
        length,
        reat_discriminator_memory=memory,
    )
    right = (logits(discriminator, test) > 0) == torch.tensor([True, False])
    assert right.float().mean() > least  # Chance: 50%
