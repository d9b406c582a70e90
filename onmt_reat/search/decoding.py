"""Runs a search, or scores given responses, over any number of prompts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.models.interface import Generator
from onmt_reat.models.texts import Prompt, Response, take
from onmt_reat.search.beam import beam_search
from onmt_reat.search.constraints import Constraints
from onmt_reat.search.sampling import sample
from onmt_reat.search.settings import SearchSettings

BATCH_SIZE = 64


@torch.no_grad()
def search(
    generator: Generator,
    prompts: Sequence[Prompt],
    settings: SearchSettings,
    batch_size: int = BATCH_SIZE,
    first_position: int = 0,
) -> list[list[Response]]:
    """The `n_best` responses to each prompt.

    With a seed, a prompt's samples depend on its position, counted from `first_position`.
    """
    constraints = Constraints.of(settings, generator.tokenizer, generator.device)

    def responses(rows: np.ndarray, limit: int) -> list[list[Response]]:
        memory = generator.encode(take(prompts, rows))
        if not settings.is_sampling:
            return beam_search(generator, memory, len(rows), settings, constraints, limit)
        return _best_samples(generator, memory, settings, constraints, limit, first_position + rows)

    size = min(batch_size, max(1, generator.most_paths // settings.width))
    return in_batches(responses, generator.widths(prompts), settings, size)


def in_batches[Result](
    decode: Callable[[np.ndarray, int], list[Result]],
    widths: np.ndarray,
    settings: SearchSettings,
    batch_size: int,
) -> list[Result]:
    """A result for each row of `widths`. `decode` gets rows, and the length limit they share."""
    results: dict[int, Result] = {}
    limits = np.array([settings.length_limit(length) for length in widths[:, 0]])
    for limit in np.unique(limits).tolist():
        with_limit = np.flatnonzero(limits == limit)
        for batch in similar_batches(widths[with_limit], batch_size):
            rows = with_limit[batch]
            results.update(zip(rows.tolist(), decode(rows, limit), strict=True))
    return [results[row] for row in range(len(widths))]


def _best_samples(
    generator: Generator,
    memory: Any,
    settings: SearchSettings,
    constraints: Constraints,
    max_length: int,
    positions: np.ndarray,
) -> list[list[Response]]:
    """As in OpenNMT, `beam_size` samples are drawn, and the `n_best` likeliest are kept."""
    seeds = [None if settings.seed < 0 else (settings.seed, position) for position in positions]
    shape = (settings.width, max_length)
    uniforms = np.stack([np.random.default_rng(seed).random(shape) for seed in seeds])
    drawn = sample(
        generator,
        memory,
        torch.from_numpy(uniforms).to(generator.device),
        settings.random_sampling_temp,
        settings.random_sampling_topk,
        settings.random_sampling_topp,
        constraints,
    )
    penalised = (map(settings.penalised, samples) for samples in drawn)
    return [sorted(found, key=lambda one: -one.score)[: settings.n_best] for found in penalised]


@torch.no_grad()
def score_responses(
    generator: Generator,
    prompts: Sequence[Prompt],
    responses: Sequence[Response],
    batch_size: int = BATCH_SIZE,
) -> np.ndarray:
    """log G of each response, which holds the generator's ids, given the prompt in its place."""
    scores = np.zeros(len(prompts))
    lengths = np.column_stack([generator.widths(prompts), [len(one.ids) for one in responses]])
    for rows in similar_batches(lengths, min(batch_size, generator.most_paths)):
        memory = generator.encode(take(prompts, rows))
        found = generator.log_probs(memory, [[responses[row]] for row in rows])
        scores[rows] = found.squeeze(1).cpu().numpy()
    return scores
