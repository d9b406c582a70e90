"""Writes a pool of responses to each prompt, and scores each, so that one can be chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from onmt_reat.bounds import COUNT, POSITIVE_COUNT, bounded, option, switch
from onmt_reat.models.interface import Generator, Scorer
from onmt_reat.models.texts import Prompt, Response, take
from onmt_reat.search.beam import beam_search
from onmt_reat.search.constraints import Constraints
from onmt_reat.search.decoding import BATCH_SIZE, in_batches
from onmt_reat.search.sampling import LIKELIEST, sample
from onmt_reat.search.settings import SearchSettings


@dataclass(frozen=True)
class PoolSettings:
    """Each is the `onmt_train` option `-reat_pool_<name>`."""

    samples: int = option(5, POSITIVE_COUNT, "Samples to choose among.")
    temperature: float = option(0.4, bounded(float, 0.01), "Of those samples.")
    beams: int = option(0, COUNT, "Beam-searched replies to choose among too.")
    candidates: bool = option(False, switch, "A retrieved reply may be chosen as it is.")


class Pool(NamedTuple):
    """The responses to one prompt."""

    responses: list[Response]
    scores: dict[str, np.ndarray]  # (responses,) from each scorer


@torch.no_grad()
def write_pools(
    generator: Generator,
    scorers: Mapping[str, Scorer],
    prompts: Sequence[Prompt],
    pool: PoolSettings,
    settings: SearchSettings,
    batch_size: int = BATCH_SIZE,
) -> list[Pool]:
    """A pool for each prompt. It depends on the message and the seed, not on the batch."""
    # The scorers have seen no longer reply, so they could not score one.
    trained_for = max(settings.min_length + 1, generator.architecture.tgt_seq_length_trunc)
    settings = replace(settings, max_length=min(settings.max_length, trained_for))
    constraints = Constraints.of(settings, generator.tokenizer, generator.device)

    def pools(rows: np.ndarray, limit: int) -> list[Pool]:
        batch = take(prompts, rows)
        groups = _responses(generator, batch, pool, settings, constraints, limit)
        scores = {name: scorer(batch, groups).cpu().numpy() for name, scorer in scorers.items()}
        return [
            Pool(group, {name: found[row] for name, found in scores.items()})
            for row, group in enumerate(groups)
        ]

    size = min(batch_size, max(1, generator.most_paths // max(pool.samples, pool.beams)))
    return in_batches(pools, generator.widths(prompts), settings, size)


def _responses(
    generator: Generator,
    prompts: list[Prompt],
    pool: PoolSettings,
    settings: SearchSettings,
    constraints: Constraints,
    limit: int,
) -> list[list[Response]]:
    memory = generator.encode(prompts)
    seeds = [(max(0, settings.seed), *ids.tolist()) for ids in generator.message_ids(prompts)]
    uniforms = [np.random.default_rng(seed).random((limit, pool.samples)).T for seed in seeds]
    if pool.beams == 1:  # That is greedy search, which can be written beside the samples.
        uniforms = [np.vstack([own, np.full(limit, LIKELIEST)]) for own in uniforms]
    on_device = torch.from_numpy(np.stack(uniforms)).to(generator.device)
    groups = sample(generator, memory, on_device, pool.temperature, constraints=constraints)
    if pool.beams > 1:
        wide = replace(settings, beam_size=pool.beams, n_best=pool.beams)
        beams = beam_search(generator, memory, len(prompts), wide, constraints, limit)
        _add(groups, beams, generator, memory, pool.temperature)
    if pool.candidates:
        count = generator.architecture.candidate_count
        retrieved = [
            # A sample stands in for one that will not do, to keep the batch rectangular.
            [
                _sendable(text, generator, constraints, limit) or group[0]
                for text in (prompt.candidates + ("",) * count)[:count]
            ]
            for prompt, group in zip(prompts, groups, strict=True)
        ]
        _add(groups, retrieved, generator, memory, pool.temperature)
    return groups


def _sendable(
    candidate: str, generator: Generator, constraints: Constraints, limit: int
) -> Response | None:
    """A retrieved reply, if it can be sent whole. Its numbers would be someone else's."""
    ids = generator.tokenised(Response(candidate), limit).ids
    response = replace(generator.response(ids), retrieved=True)
    known = set(ids).isdisjoint(generator.tokenizer.unknown)
    if response.finished and known and not any(map(str.isnumeric, response.text)):
        return response if constraints.allow(ids) else None
    return None


def _add(
    groups: list[list[Response]],
    more: list[list[Response]],
    generator: Generator,
    memory: Any,
    temperature: float,
) -> None:
    """Score responses as the samples were, and put them with those."""
    scores = generator.log_probs(memory, more, temperature).tolist()
    for group, responses, own in zip(groups, more, scores, strict=True):
        group += [replace(one, score=score) for one, score in zip(responses, own, strict=True)]
