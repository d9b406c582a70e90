"""Beam search: OpenNMT's, shown only the few tokens of each row that can win."""

from operator import methodcaller

import torch
from onmt.translate import BeamSearch, GNMTGlobalScorer
from torch import Tensor

from onmt_reat.corpus.sequences import BOS, EOS, PAD, UNK
from onmt_reat.models.decoder import Unrolling
from onmt_reat.models.encoder import Memory
from onmt_reat.models.generator import Generator
from onmt_reat.search.constraints import Constraints
from onmt_reat.search.hypothesis import Hypothesis
from onmt_reat.search.settings import SearchSettings

_GROUP = 128


class _ShortlistBeamSearch(BeamSearch):
    """Column 0 of each row is the end token, and the rest are the row's best other tokens."""

    def __init__(self, messages: int, settings: SearchSettings, max_length: int) -> None:
        super().__init__(
            beam_size=settings.width,
            batch_size=messages,
            pad=PAD,
            bos=BOS,
            eos=0,
            unk=UNK,
            start=BOS,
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

    def advance_over_vocabulary(self, log_probs: Tensor, copies: int) -> None:
        """Each row of `log_probs` stands for `copies` beams."""
        end = log_probs[:, EOS : EOS + 1].clone()
        log_probs[:, EOS] = -torch.inf
        best, tokens = top_k(log_probs, min(self.beam_size, log_probs.shape[1] - 1))
        self.advance(torch.cat([end, best], dim=1).repeat_interleave(copies, 0), attn=None)
        tokens = torch.nn.functional.pad(tokens, (1, 0), value=EOS)
        self.alive_seq[:, -1] = tokens[self.select_indices // copies, self.topk_ids.flatten()]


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
    memory: Memory,
    settings: SearchSettings,
    constraints: Constraints,
    max_length: int,
) -> list[list[Hypothesis]]:
    """The `n_best` hypotheses for each message, best first."""
    messages, device = len(memory.summary), memory.summary.device
    search = _ShortlistBeamSearch(messages, settings, max_length)
    search.initialize(None, torch.zeros(messages, device=device), device=device)
    output = generator.output_layer(memory.summary.dtype)
    # At the first step all the beams of a message are the same, so only one is computed.
    decoder = Unrolling(generator.decoder, memory, paths=1)
    words = torch.full((messages, 1, 1), BOS, device=device)
    for step in range(max_length):
        log_probs = output(decoder.read(words).map(methodcaller("flatten", 0, 2)))
        torch.log_softmax(log_probs, -1, out=log_probs)
        copies = settings.width // words.shape[1]
        constraints.apply(log_probs, search.alive_seq[::copies, 1:], step == max_length - 1)
        search.advance_over_vocabulary(log_probs, copies)
        if any(map(any, search.is_finished_list)):
            search.update_finished()
            if search.done:
                break
        decoder.follow(search.select_indices.view(-1, settings.width) // copies)
        words = search.current_predictions.view(-1, settings.width, 1)
    return [
        [Hypothesis(ids.tolist(), score) for ids, score in zip(found, scores, strict=True)]
        for found, scores in zip(search.predictions, search.scores, strict=True)
    ]
