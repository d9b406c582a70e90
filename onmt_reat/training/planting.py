"""Plants the human reply, or a reply like it, among a pair's candidates. No part of the paper."""

from dataclasses import replace

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt
from onmt_reat.training.examples import Examples, prototype_prompts
from onmt_reat.training.settings import ReatSettings


class Planting:
    """For pre-training: a generator learns to use candidates only if they sometimes help."""

    def __init__(
        self,
        examples: Examples,
        folder: PreparedFolder,
        settings: ReatSettings,
        architecture: Architecture,
    ) -> None:
        self._examples, self._settings = examples, settings
        self._slots = architecture.candidate_count
        self._prototypes = prototype_prompts(folder) if settings.planted_prototypes else []

    def prompts_of(
        self, batch: np.ndarray, places: np.ndarray, seed: tuple[int, ...]
    ) -> list[Prompt]:
        """For the pairs at `places` in a batch. The draws are made for the whole of it."""
        examples, settings, pairs = self._examples, self._settings, batch[places]
        random = np.random.default_rng(seed)
        draws, slots = random.random(len(batch)), random.integers(self._slots, size=len(batch))

        def planted(prompt: Prompt, pair: int, draw: float, slot: int) -> Prompt:
            if draw < settings.planted_replies:
                return _with_candidate(prompt, examples.texts[pair], prompt.stored_message, slot)
            if draw < settings.planted_replies + settings.planted_prototypes:
                near = self._prototypes[pair]
                # A pair without a prototype has its best candidate in that place, or nothing.
                if near.candidates and near.candidates[0] not in prompt.candidates[: self._slots]:
                    text, matched = near.candidates[0], near.matched_messages[0]
                    return _with_candidate(prompt, text, matched, slot)
            return prompt

        stored = examples.stored_prompts_of(pairs)
        return examples.as_read(list(map(planted, stored, pairs, draws[places], slots[places])))


def load_examples(
    folder: PreparedFolder, split: str, architecture: Architecture, settings: ReatSettings
) -> Examples:
    """For the oracle check, each pair gets a prompt of its own, which holds its human reply."""
    examples = Examples.load(folder, split, architecture)
    if not settings.oracle:
        return examples
    pairs = np.arange(len(examples))
    drawn = (
        np.random.default_rng(0).integers(architecture.candidate_count, size=len(pairs)).tolist()
    )
    rows = zip(examples.stored_prompts_of(pairs), examples.texts, drawn, strict=True)
    prompts = [_with_candidate(one, text, one.stored_message, slot) for one, text, slot in rows]
    return replace(examples, prompts=prompts, prompt_of=pairs)


def _with_candidate(prompt: Prompt, response: str, matched_message: str, slot: int) -> Prompt:
    """In place of the candidate in `slot`, or after the last if that is empty."""

    def put(texts: tuple[str, ...], text: str) -> tuple[str, ...]:
        return (*texts[:slot], text, *texts[slot + 1 :])

    return Prompt(
        prompt.turns,
        put(prompt.candidates, response),
        put(prompt.matched_messages, matched_message),
    )
