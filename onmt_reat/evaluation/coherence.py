"""Predicts how coherent people would find an English reply. Never use it as a training reward."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import batched, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import regex
import torch
from transformers import AutoModel, AutoModelForCausalLM

from onmt_reat.corpus.text import normalise
from onmt_reat.evaluation.filler import BLANK, filler_share, repeated_share
from onmt_reat.models.pretrained import hub
from onmt_reat.storage.digests import digest_value

# The weights hold for these revisions only.
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
ENCODER = "sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130"

LOWEST, HIGHEST = 1.0, 5.0
MOST_TURNS = 6
MOST_CONTEXT_TOKENS, MOST_REPLY_TOKENS = 256, 128
HIGHEST_COSINE = 0.6  # A reply that is nearer than this is only more of a paraphrase.
FREE_FILLER = 0.6  # A confirmation repeats details, so only a larger share is marked down.
_BATCH_SIZE = 8
_SPACED_APOSTROPHE = regex.compile(r" ?' ?(?=(?:s|t|m|d|re|ve|ll)\b)")
_SPACE_BEFORE_STOP = regex.compile(r" (?=[.,!?;:])")

Turns = tuple[str, ...]


class Features(NamedTuple):
    topic: float  # The cosine of the reply and the message.
    gain: float  # log p(reply | conversation) - log p(reply), over the root of its length.
    fluency: float  # log p(reply | conversation), for each token.
    repetition: float


# Least squares on the tuning half of GRADE: tools/fit_coherence.py.
WEIGHTS = Features(topic=1.05, gain=0.095, fluency=0.063, repetition=-0.499)
INTERCEPT = 2.763


class CoherenceJudge:
    name = "coherence-1"  # In signatures, so it must change whenever scores do.

    def __init__(self) -> None:
        for name in (LANGUAGE_MODEL, ENCODER):
            hub.local_folder(name)  # Either may be out of reach: say so before any work.
        self._language_model, self._pieces = hub.load(AutoModelForCausalLM, LANGUAGE_MODEL)
        self._encoder, self._encoder_pieces = hub.load(AutoModel, ENCODER)
        self._scores: dict[tuple[Turns, str], float] = {}

    def __call__(
        self, conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> np.ndarray:
        """From 1 to 5. Turns are oldest first. An empty reply, or a pure echo, gets 1."""
        pairs = [plain_pair(*pair) for pair in zip(conversations, replies, strict=True)]
        shares = {pair: filler_share(*pair) for pair in pairs if pair not in self._scores}
        worth_reading = [pair for pair, share in shares.items() if share < 1]
        for pair, features in zip(worth_reading, self.features(worth_reading), strict=True):
            self._scores[pair] = rating(features, shares[pair])
        return np.array([self._scores.get(pair, LOWEST) for pair in pairs])

    @torch.inference_mode()
    def features(self, pairs: Sequence[tuple[Turns, str]]) -> list[Features]:
        """Of pairs from `plain_pair`."""
        texts = [text for turns, reply in pairs for text in (*turns[-1:], reply)]
        vectors = _in_batches(self._embed, texts, len)
        ids = [(self._prompt(turns), self._prompt(()), *self._reply(r)) for turns, r in pairs]
        readings = [(prompt, reply) for *prompts, reply, _ in ids for prompt in prompts]
        log_probs = _in_batches(self._log_probs, readings, lambda pair: sum(map(len, pair)))
        found = []
        for (turns, text), (prompt, no_prompt, reply, counted) in zip(pairs, ids, strict=True):
            given, alone = log_probs[prompt, reply], log_probs[no_prompt, reply]
            # A language model expects copying, so a token that goes on copying gains nothing.
            said = {bigram for turn in turns for bigram in pairwise(self._ids(f" {turn}"))}
            copied = [False, *(bigram in said for bigram in pairwise(reply))]
            given = np.where(copied, np.minimum(given, alone), given)
            cosine = float(vectors[turns[-1]] @ vectors[text]) if turns else 0.0
            gain = (given - alone)[counted].sum() / np.sqrt(counted.sum())
            fluency = given[counted].mean()
            found.append(Features(min(cosine, HIGHEST_COSINE), gain, fluency, repeated_share(text)))
        return found

    def _ids(self, text: str) -> tuple[int, ...]:
        return tuple(self._pieces.encode(text, add_special_tokens=False, split_special_tokens=True))

    def _prompt(self, turns: Turns) -> tuple[int, ...]:
        """A transcript: the model's chat template would expect an assistant's style."""
        lines = [f"{'AB'[(len(turns) - n) % 2]}: {turn}\n" for n, turn in enumerate(turns)]
        transcript = self._ids(f"{''.join(lines)}A:")[-MOST_CONTEXT_TOKENS:]
        return self._ids("Two people chat.\n") + transcript

    def _reply(self, reply: str) -> tuple[tuple[int, ...], np.ndarray]:
        """Its tokens, and which of them count: those that are in no blank."""
        text = f" {reply}\n"
        encoded = self._pieces(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        blanks = [found.span() for found in BLANK.finditer(text)]
        counted = [
            not any(start < blank_end and blank_start < end for blank_start, blank_end in blanks)
            for start, end in encoded.offset_mapping[:MOST_REPLY_TOKENS]
        ]
        counted[-1] |= not any(counted)
        return tuple(encoded.input_ids[:MOST_REPLY_TOKENS]), np.array(counted)

    def _log_probs(self, batch: list[tuple[tuple[int, ...], tuple[int, ...]]]) -> list[np.ndarray]:
        """Of each token of each reply after its prompt. Padding comes last, so needs no mask."""
        rows = [torch.tensor(prompt + reply) for prompt, reply in batch]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        states = self._language_model.base_model(ids, use_cache=False).last_hidden_state
        # The output layer is a fifth of the model, and only the replies need it.
        before = [
            own[len(p) - 1 : len(p + r) - 1] for own, (p, r) in zip(states, batch, strict=True)
        ]
        logits = self._language_model.get_output_embeddings()(torch.cat(before))
        targets = torch.tensor([token for _, reply in batch for token in reply])
        log_probs = -torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return [own.double().numpy() for own in log_probs.split(list(map(len, before)))]

    def _embed(self, texts: list[str]) -> list[np.ndarray]:
        inputs = self._encoder_pieces(
            texts,
            padding=True,
            truncation=True,
            max_length=MOST_CONTEXT_TOKENS,
            split_special_tokens=True,
            return_tensors="pt",
        )
        states = self._encoder(**inputs).last_hidden_state * inputs.attention_mask[..., None]
        return list(torch.nn.functional.normalize(states.sum(dim=1)).numpy())


def rating(features: Features, filler: float) -> float:
    """It falls to the lowest as `filler`, the share of echo or of blanks, nears all of it."""
    predicted = np.clip(INTERCEPT + np.dot(WEIGHTS, features), LOWEST, HIGHEST)
    return float(LOWEST + (predicted - LOWEST) * min(1, (1 - filler) / (1 - FREE_FILLER)))


def plain_pair(turns: Sequence[str], reply: str) -> tuple[Turns, str]:
    """Without case or a tokeniser's spaces, which would tell systems apart by their style."""
    if isinstance(turns, str):
        raise TypeError("a conversation is a list of turns, not a string")
    return tuple(filter(None, map(_plain, turns)))[-MOST_TURNS:], _plain(reply)


def _plain(text: str) -> str:
    lowered = normalise(text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _SPACE_BEFORE_STOP.sub("", _SPACED_APOSTROPHE.sub("'", lowered))


def _in_batches[Item: Hashable](
    compute: Callable[[list[Item]], list[Any]], items: Sequence[Item], length: Callable[[Item], int]
) -> dict[Item, Any]:
    """Each distinct item is computed once, among others of about its length."""
    ordered = sorted(dict.fromkeys(items), key=length)
    batches = map(list, batched(ordered, _BATCH_SIZE, strict=False))
    return dict(zip(ordered, chain.from_iterable(map(compute, batches)), strict=True))


@dataclass(frozen=True)
class CoherenceTest:
    """The judge, on any system's replies to one set of conversations."""

    judge: CoherenceJudge
    conversations: Sequence[Sequence[str]]

    @property
    def name(self) -> str:
        return f"{self.judge.name}-{digest_value(self.conversations)[:8]}"

    def __call__(self, replies: Sequence[str]) -> np.ndarray:
        return self.judge(self.conversations, replies)
