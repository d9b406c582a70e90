"""The ranker's scores of every message of a group against every response of that group."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.models.inputs import length_mask
from onmt_reat.models.ranker import Features, Ranker, in_whole_windows

_PAIRS_IN_A_BATCH = 64


def score_groups(ranker: Ranker, groups: Iterable[tuple[Features, Features]]) -> Tensor:
    """Group after group, and in each, message after message.

    One product matches all of a group's tokens, so no text's vectors are copied for each pair.
    """
    products, layouts, start = [], [], 1
    for messages, responses in groups:
        both = [messages.embeddings @ responses.embeddings.T, messages.states @ responses.states.T]
        products.append(torch.stack(both, dim=-1).flatten(0, 1))
        layouts.append(_layout(messages.lengths, responses.lengths, start))
        start += len(products[-1])
    cells = torch.cat([products[0].new_zeros(1, 2), *products])  # The first is for padding.
    layout = torch.cat(layouts)
    batches = similar_batches(layout[:, :2].numpy(), _PAIRS_IN_A_BATCH)
    places = [_places(*layout[batch].T) for batch in batches]
    grids = cells.index_select(0, torch.cat([own.flatten() for own in places]))
    scores = [
        ranker(grid.view(*own.shape, 2), *layout[batch, :2].T)
        for batch, own, grid in zip(
            batches, places, grids.split([own.numel() for own in places]), strict=True
        )
    ]
    return torch.cat(scores)[np.concatenate(batches).argsort()]


def _layout(heights: Tensor, widths: Tensor, start: int) -> Tensor:
    """`(pairs, 4)`: each grid's height, width and first cell, and the step between its rows."""
    stride = widths.sum()
    firsts = start + (heights.cumsum(0) - heights)[:, None] * stride + widths.cumsum(0) - widths
    columns = torch.broadcast_tensors(heights[:, None], widths, firsts, stride)
    return torch.stack(columns, dim=-1).flatten(0, 1)


def _places(heights: Tensor, widths: Tensor, firsts: Tensor, strides: Tensor) -> Tensor:
    """Of the cells of each grid, `(pairs, T, T')`."""
    rows, columns = in_whole_windows(heights), in_whole_windows(widths)
    row_starts = firsts[:, None] + strides[:, None] * torch.arange(rows)
    real = length_mask(heights, rows)[:, :, None] & length_mask(widths, columns)[:, None]
    return (row_starts[:, :, None] + torch.arange(columns)) * real
