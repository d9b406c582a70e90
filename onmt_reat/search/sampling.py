"""Random sampling, for users and for adversarial training."""

from collections.abc import Callable
from typing import Any

import torch
from onmt.translate.greedy_search import sample_topk, sample_topp
from torch import Tensor

from onmt_reat.models.interface import Generator
from onmt_reat.models.texts import Response
from onmt_reat.search.constraints import Constraints

LIKELIEST = -1.0
_GROUP = 128
_SHARE_WORTH_DROPPING = 0.15  # Dropping finished messages copies the encodings of the rest.


@torch.no_grad()
def sample(
    generator: Generator,
    memory: Any,
    uniforms: Tensor,
    temperature: float,
    top_k: int = -1,
    top_p: float = 0.0,
    constraints: Constraints | None = None,
) -> list[list[Response]]:
    """P samples for each message, each scored by its log-probability at this temperature.

    `uniforms` `(B, P, T)` holds a number in [0, 1) for each token that may be drawn. They are
    the only randomness, so a sample does not depend on its batch. `LIKELIEST` draws no lot.
    """
    messages, paths, max_length = uniforms.shape
    device, end = uniforms.device, generator.tokenizer.end
    uniforms = uniforms.flatten(0, 1)
    written = torch.full((messages * paths, max_length), end, device=device)
    lengths = torch.zeros(messages * paths, dtype=torch.long, device=device)
    scores = torch.zeros(messages * paths, device=device)
    state = generator.start(memory, paths)
    rows = torch.arange(messages * paths, device=device).view(messages, paths)  # In the state.
    unfinished = torch.ones_like(rows, dtype=torch.bool)
    choose = _likeliest_or_drawn if (uniforms == LIKELIEST).any() else inverse_cdf

    for step in range(max_length):
        is_last, live, logits = step == max_length - 1, rows[unfinished], state.logits(unfinished)
        if constraints is not None:
            constraints.apply(logits, written[live, :step], is_last)
        tokens, log_probs = _draw(logits, uniforms[live, step], temperature, top_k, top_p, choose)
        written[live, step] = tokens
        lengths[live] = step + 1
        scores[live] += log_probs
        unfinished &= written[rows, step] != end
        busy, kept = unfinished.any(1), None
        if is_last or not busy.any():
            break
        if busy.sum() <= (1 - _SHARE_WORTH_DROPPING) * len(busy):
            kept = torch.arange(rows.numel(), device=device).view_as(rows)[busy]
            rows, unfinished = rows[busy], unfinished[busy]
        state.advance(written[rows, step], kept)

    found = zip(written.tolist(), lengths.tolist(), scores.tolist(), strict=True)
    flat = [generator.response(ids[:length], score) for ids, length, score in found]
    return [flat[start : start + paths] for start in range(0, len(flat), paths)]


def _draw(
    logits: Tensor,
    uniforms: Tensor,
    temperature: float,
    top_k: int,
    top_p: float,
    choose: Callable[[Tensor, Tensor], Tensor],
) -> tuple[Tensor, Tensor]:
    """A token for each row, and its log-probability before top-k and top-p."""
    if temperature == 0 or top_k == 1:
        log_probs, tokens = logits.log_softmax(-1).max(-1)
        return tokens, log_probs
    logits /= temperature
    probabilities = allowed = logits.softmax(-1)
    if top_p > 0:
        logits = sample_topp(logits, top_p)
    if 0 < top_k < logits.shape[1]:
        logits = sample_topk(logits, top_k)
    if top_p > 0 or top_k > 0:
        allowed = logits.softmax(-1)
    tokens = choose(allowed, uniforms)
    return tokens, probabilities.gather(1, tokens[:, None]).squeeze(1).log()


def _likeliest_or_drawn(weights: Tensor, uniforms: Tensor) -> Tensor:
    return weights.argmax(1).where(uniforms == LIKELIEST, inverse_cdf(weights, uniforms))


def inverse_cdf(weights: Tensor, uniforms: Tensor) -> Tensor:
    """The column where each row's running sum passes that row's share `uniforms` of its total.

    It finds a group of columns and then the column, as one running sum over them all is slow.
    """
    rows, size = weights.shape
    whole = size - size % _GROUP
    sums = [weights[:, :whole].view(rows, whole // _GROUP, _GROUP).sum(-1)]
    groups, rest = _locate(torch.cat([*sums, weights[:, whole:].sum(1, keepdim=True)], 1), uniforms)
    columns = groups[:, None] * _GROUP + torch.arange(_GROUP, device=weights.device)
    within, _ = _locate(weights.gather(1, columns.clamp_max(size - 1)) * (columns < size), rest)
    return (groups * _GROUP + within).clamp_max(size - 1)


def _locate(weights: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The column that each share falls in, and how far through that column it falls."""
    running = weights.double().cumsum(1)
    targets = shares[:, None].double().clamp(0, 1 - 1e-12) * running[:, -1:]
    columns = torch.searchsorted(running, targets, right=True).clamp_max(weights.shape[1] - 1)
    rest = 1 - (running.gather(1, columns) - targets) / weights.gather(1, columns)
    return columns.squeeze(1), rest.squeeze(1)
