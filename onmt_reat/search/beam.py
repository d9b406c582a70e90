"""Beam search: OpenNMT's, shown only the few tokens of each row that can win."""

from typing import Any

import torch
from onmt.translate import BeamSearch, GNMTGlobalScorer
from torch import Tensor

from onmt_reat.models.interface import Generator
from onmt_reat.models.texts import Response
from onmt_reat.search.constraints import Constraints
from onmt_reat.search.settings import SearchSettings

_GROUP = 128


class _ShortlistBeamSearch(BeamSearch):
    """Column 0 of each row is the end token, and the rest are the row's best other tokens."""

    def __init__(self, messages: int, settings: SearchSettings, max_length: int) -> None:
        super().__init__(
            beam_size=settings.width,
            batch_size=messages,
            eos=0,
            **dict.fromkeys(("pad", "bos", "unk", "start"), -1),  # No model ever reads these.
            n_best=settings.n_best,
            global_scorer=GNMTGlobalScorer(settings.alpha, 0.0, settings.length_penalty, "none"),
            min_length=0,
            max_length=max_length,
            return_attention=False,
            block_ngram_repeat=0,
            exclusion_tokens=set(),
            stepwise_penalty=False,
            ratio=0.0,
            ban_unk_token=False,
        )

    def advance_over_vocabulary(self, log_probs: Tensor, end: int, beams_per_row: int) -> None:
        ending = log_probs[:, end : end + 1].clone()
        log_probs[:, end] = -torch.inf
        best, tokens = top_k(log_probs, min(self.beam_size, log_probs.shape[1] - 1))
        self.advance(torch.cat([ending, best], 1).repeat_interleave(beams_per_row, 0), attn=None)
        tokens = torch.nn.functional.pad(tokens, (1, 0), value=end)
        rows = self.select_indices // beams_per_row
        self.alive_seq[:, -1] = tokens[rows, self.topk_ids.flatten()]


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, faster for long rows: they lie in the k groups with the top maxima."""
    rows, size = scores.shape
    whole = size - size % _GROUP
    if whole < 4 * k * _GROUP:
        return scores.topk(k)
    maxima = scores[:, :whole].unflatten(1, (-1, _GROUP)).amax(-1)
    offsets = torch.arange(_GROUP, device=scores.device)
    in_groups = (maxima.topk(k).indices[..., None] * _GROUP + offsets).flatten(1)
    columns = torch.cat([in_groups, whole + offsets[: size - whole].expand(rows, -1)], dim=1)
    best, places = scores.gather(1, columns).topk(k)
    return best, columns.gather(1, places)


@torch.no_grad()
def beam_search(
    generator: Generator,
    memory: Any,
    prompt_count: int,
    settings: SearchSettings,
    constraints: Constraints,
    max_length: int,
) -> list[list[Response]]:
    """The `n_best` responses to each prompt, best first."""
    device, width = generator.device, settings.width
    search = _ShortlistBeamSearch(prompt_count, settings, max_length)
    search.initialize(None, torch.zeros(prompt_count, device=device), device=device)
    state = generator.start(memory, paths=1)
    for step in range(max_length):
        # At the first step all the beams of a prompt are the same, so only one is computed.
        beams_per_row = 1 if step else width
        log_probs = state.logits()
        torch.log_softmax(log_probs, -1, out=log_probs)
        constraints.apply(log_probs, search.alive_seq[::beams_per_row, 1:], step == max_length - 1)
        search.advance_over_vocabulary(log_probs, generator.tokenizer.end, beams_per_row)
        if any(map(any, search.is_finished_list)):
            search.update_finished()
            if search.done:
                break
        rows = search.select_indices.view(-1, width) // beams_per_row
        state.advance(search.current_predictions.view(-1, width), rows)
    return [
        [generator.response(ids.tolist(), score) for ids, score in zip(found, scores, strict=True)]
        for found, scores in zip(search.predictions, search.scores, strict=True)
    ]
