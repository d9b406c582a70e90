"""Runs a search, or scores given replies, over any number of prompts."""

from collections.abc import Callable

import numpy as np
import torch

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.encoder import Memory
from onmt_reat.models.generator import Generator
from onmt_reat.models.inputs import Padded
from onmt_reat.search.beam import beam_search
from onmt_reat.search.constraints import Constraints
from onmt_reat.search.hypothesis import Hypothesis
from onmt_reat.search.prompts import Prompts
from onmt_reat.search.sampling import sample
from onmt_reat.search.settings import SearchSettings

BATCH_SIZE = 64


@torch.no_grad()
def search(
    generator: Generator,
    tokenizer: Tokenizer,
    prompts: Prompts,
    rows: np.ndarray,
    settings: SearchSettings,
    batch_size: int = BATCH_SIZE,
    first_position: int = 0,
) -> list[list[Hypothesis]]:
    """The `n_best` hypotheses for each of `rows`.

    With a seed, a message's samples depend on its position, counted from `first_position`.
    """
    constraints = Constraints.of(settings, tokenizer, generator.device)

    def hypotheses(places: np.ndarray, limit: int) -> list[list[Hypothesis]]:
        memory = generator.encoder(prompts.context(rows[places], generator.device))
        if not settings.samples:
            return beam_search(generator, memory, settings, constraints, limit)
        positions = first_position + places
        return _best_samples(generator, memory, settings, constraints, limit, positions)

    return in_batches(hypotheses, prompts, rows, settings, batch_size)


def in_batches[Result](
    decode: Callable[[np.ndarray, int], list[Result]],
    prompts: Prompts,
    rows: np.ndarray,
    settings: SearchSettings,
    batch_size: int,
) -> list[Result]:
    """A result for each row. `decode` gets places in `rows`, and the length limit they share."""
    results: dict[int, Result] = {}
    limits = np.array([settings.length_limit(length) for length in prompts.widths[rows, 0]])
    for limit in np.unique(limits).tolist():
        with_limit = np.flatnonzero(limits == limit)
        for batch in similar_batches(prompts.widths[rows[with_limit]], batch_size):
            places = with_limit[batch]
            results.update(zip(places.tolist(), decode(places, limit), strict=True))
    return [results[place] for place in range(len(rows))]


def _best_samples(
    generator: Generator,
    memory: Memory,
    settings: SearchSettings,
    constraints: Constraints,
    max_length: int,
    positions: np.ndarray,
) -> list[list[Hypothesis]]:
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
def score_replies(
    generator: Generator,
    prompts: Prompts,
    rows: np.ndarray,
    replies: Sequences,
    batch_size: int = BATCH_SIZE,
) -> np.ndarray:
    """log G of each whole reply, given the prompt in the same place of `rows`."""
    scores = np.zeros(len(rows))
    lengths = np.column_stack([prompts.widths[rows], replies.lengths])
    for batch in similar_batches(lengths, batch_size):
        padded = Padded.of(replies, batch[:, None], replies.lengths[batch].max(), generator.device)
        context = prompts.context(rows[batch], generator.device)
        scores[batch] = generator(context, padded).squeeze(1).cpu().numpy()
    return scores
