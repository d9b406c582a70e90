import math

import pytest
import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import EOS
from onmt_reat.models.texts import Response
from onmt_reat.models.tokens import typed_ids
from onmt_reat.training.objectives import discriminator_loss, policy_loss

import toy


def test_discriminator_loss_is_equation_1():
    assert discriminator_loss(torch.tensor([[0.8, 0.4]]).logit()).item() == pytest.approx(
        -math.log(0.8) - math.log(0.6)
    )
    assert discriminator_loss(torch.tensor([[0.8, 0.4, 0.1]]).logit()).item() == pytest.approx(
        -math.log(0.8) - (math.log(0.6) + math.log(0.9)) / 2
    )


@pytest.mark.parametrize(
    ("rewards", "gradient"),
    [([0.7], [-0.7]), ([0.9, 0.3, 0.3], [-0.6 / 3, 0.3 / 3, 0.3 / 3])],
    ids=["equation 5", "the others as a baseline"],
)
def test_policy_gradient_by_hand(rewards, gradient):
    log_probs = torch.zeros(1, len(rewards), requires_grad=True)
    policy_loss(log_probs, torch.tensor([rewards])).backward()
    assert log_probs.grad[0].tolist() == pytest.approx(gradient)


@pytest.mark.parametrize("rewarded", [0, 1])
def test_a_rewarded_sample_gains_probability(rewarded):
    generator, rng = toy.random_generator(0)
    prompts = toy.random_prompts(rng, 4, generator)[3:]
    replies = toy.responses([[[5, 6, EOS], [7, 8, EOS]]])
    before = generator.log_probs(generator.encode(prompts), replies)
    policy_loss(before, torch.eye(2)[[rewarded]]).backward()
    torch.optim.SGD(generator.parameters(), 0.01).step()
    change = (generator.log_probs(generator.encode(prompts), replies) - before)[0]
    assert change[rewarded] > 0 > change[1 - rewarded]


@pytest.mark.parametrize("limit", [4, 50])
def test_real_and_generated_replies_reach_the_discriminator_in_one_form(data, limit):
    tokenizer = PreparedFolder.open(data).tokenizer
    text = "Everybody I know enjoys tea."
    human = tokenizer.encode([text])[0]
    letter_by_letter = [tokenizer.tokens.index(letter) for letter in f" {text}".replace(" ", "▁")]
    forms = [human, [*human, EOS][:limit], [*letter_by_letter, EOS]][: 2 if limit == 4 else 3]
    responses = [Response(text), *(Response(text, True, ids, tokenizer) for ids in forms)]
    assert all(typed_ids(one, tokenizer, limit) == human[:limit] for one in responses)
