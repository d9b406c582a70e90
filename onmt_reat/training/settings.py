"""The settings of Algorithm 1. Each is the `onmt_train` option `-reat_<name>`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from onmt_reat.bounds import AMOUNT, COUNT, POSITIVE_COUNT, SHARE, bounded, option, switch, weights

_ALWAYS_DECISIVE = (
    *("generator_candidates", "discriminator_candidates", "copy", "earlier_replies"),
    *("discriminator_steps", "adversarial_rounds", "valid_messages"),
    *("planted_replies", "planted_prototypes", "oracle", "word2vec_output"),
)
_DECODING = ("valid_length_penalty", "valid_alpha")  # They shape no step, like `-reat_choose`.


@dataclass(frozen=True)
class ReatSettings:
    """The defaults are the paper's, where it gives one."""

    generator_candidates: bool = option(True, switch, "The generator reads the candidates.")
    discriminator_candidates: bool = option(True, switch, "The discriminator reads them.")
    discriminator_memory: bool = option(
        False, switch, "The LSTM discriminator keeps the message and candidates in its cells."
    )
    word2vec_output: bool = option(
        False, switch, "The LSTM generator's output layer starts from Word2Vec and token counts."
    )
    copy: bool = option(False, switch, "The generator may copy tokens from what it reads.")
    earlier_replies: float = option(
        0.0, AMOUNT, "Weight of a prompt's earlier replies in a pretrained generator's likelihood."
    )
    planted_replies: float = option(
        0.0, SHARE, "Share of pre-training's pairs that get their human reply as a candidate."
    )
    planted_prototypes: float = option(
        0.0, SHARE, "Share that get a reply like it. Prepare the data with --prototypes."
    )
    oracle: bool = option(
        False, switch, "A check: in training and validation, the human reply is always a candidate."
    )

    discriminator_steps: int = option(1000, COUNT, "Batches of discriminator pre-training.")
    adversarial_rounds: int = option(100, COUNT, "Rounds of adversarial training.")
    round_discriminator_steps: int = option(20, COUNT, "Discriminator batches in a round.")
    round_generator_steps: int = option(10, POSITIVE_COUNT, "Generator batches in a round.")

    discriminator_learning_rate: float = option(1e-4, AMOUNT, "Adam's rate for the discriminator.")
    policy_learning_rate: float = option(1e-4, AMOUNT, "Adam's rate for the policy gradient.")
    policy_batch_size: int = option(64, POSITIVE_COUNT, "Messages in a policy-gradient batch.")
    samples: int = option(
        1, POSITIVE_COUNT, "Samples a message. With several, the others' mean reward is a baseline."
    )
    temperature: float = option(
        1.0, bounded(float, 0.01), "Temperature of all samples, and of the policy gradient."
    )
    likelihood_weight: float = option(
        0.0, AMOUNT, "Weight of the human replies' likelihood in a policy-gradient step."
    )
    ranker_reward: float = option(0.0, AMOUNT, "Weight of the ranker's opinion in the reward.")
    ranker_ceiling: float = option(
        1.0, SHARE, "The most that its opinion can be. The human reply gets a half."
    )
    flaw_penalty: float = option(
        0.0, AMOUNT, "Taken from the reward of a flawed sample, such as an echo."
    )
    kl_weight: float = option(
        0.0, AMOUNT, "Taken from the reward for each nat that a sample gained since pre-training."
    )
    rewards: Mapping[str, float] = option(
        {}, weights, "Registered scorers to add to the reward, as NAME=WEIGHT,NAME=WEIGHT."
    )
    mismatched_negatives: bool = option(
        False, switch, "Give the discriminator another message's reply as a second negative."
    )

    valid_messages: int = option(1000, POSITIVE_COUNT, "Most messages to validate on.")
    valid_rounds: int = option(5, POSITIVE_COUNT, "Validate after this many adversarial rounds.")
    valid_length_penalty: str = option("avg", str, "Of validation's beam search.")
    valid_alpha: float = option(1.0, bounded(float, -10, 10), "Of that length penalty.")

    def decisive(self) -> dict[str, Any]:
        """Those that shape the result, so that tuning the later phases spares pre-trained runs."""
        if self.discriminator_steps or self.adversarial_rounds:
            return {name: value for name, value in asdict(self).items() if name not in _DECODING}
        return {name: getattr(self, name) for name in _ALWAYS_DECISIVE}
