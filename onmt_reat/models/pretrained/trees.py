"""Replies as a tree of tokens under their prompt, so that nothing is read twice or in vain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, repeat, takewhile
from operator import eq
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from onmt_reat.models.interface import DecodingState
from onmt_reat.models.pretrained.llama import Llama, Piece

_BYTES_KEPT = 256 << 20
_SPARE_PLACES = 96


@dataclass(eq=False)
class _Tree:
    """A prompt's cache. The tokens of its replies follow it there, in the order of reading.

    The cache starts full, so it is copied before any is added, and the prompt's own stays as it is.
    """

    cache: Tensor
    prompt_length: int
    length: int
    places: dict[tuple[int, ...], list[int]] = field(default_factory=lambda: {(): []})

    def piece(self, nodes: Sequence["_Node"]) -> Piece:
        """Gives the nodes their places. Parents come before their children."""
        start, self.length = self.length, self.length + len(nodes)
        if (lacking := self.length - self.cache.shape[3]) > 0:
            self.cache = torch.nn.functional.pad(self.cache, (0, 0, 0, lacking + _SPARE_PLACES))
        sees = np.tile(np.arange(self.length) < self.prompt_length, (len(nodes), 1))
        for row, node in enumerate(nodes):
            self.places[node.reply] = [*self.places[node.reply[:-1]], start + row]
            sees[row, self.places[node.reply]] = True
        positions = [self.prompt_length + len(node.reply) - 1 for node in nodes]
        return Piece(self.cache, start, [node.reply[-1] for node in nodes], positions, sees)


class _Node(NamedTuple):
    tree: _Tree
    reply: tuple[int, ...] = ()  # So far.

    @property
    def parent(self) -> "_Node":
        return _Node(self.tree, self.reply[:-1])

    def then(self, *tokens: int) -> "_Node":
        return _Node(self.tree, self.reply + tokens)


class _Kept(NamedTuple):
    cache: Tensor
    logits: Tensor  # Of a reply's first token.


class PromptReader:
    """It keeps the last few prompts: a conversation's next one starts as its last did."""

    def __init__(self, llama: Llama) -> None:
        self._llama = llama
        self._kept: dict[tuple[int, ...], _Kept] = {}  # The newest is last.

    def start(self, prompts: Sequence[Sequence[int]], paths: int) -> "TreeState":
        roots = {}
        for ids in map(tuple, prompts):
            found = self._kept.pop(ids) if ids in self._kept else self._read(ids)
            cache, logits = self._kept[ids] = found
            roots[_Node(_Tree(cache, len(ids), len(ids)))] = logits
            while sum(t.nbytes for kept in self._kept.values() for t in kept) > _BYTES_KEPT:
                del self._kept[next(iter(self._kept))]
        return TreeState(self._llama, roots, paths)

    def _read(self, ids: tuple[int, ...]) -> _Kept:
        cache, known = self._llama.new_cache(len(ids)), 0
        if self._kept:
            known, earlier = max((_in_common(kept, ids[:-1]), kept) for kept in self._kept)
            cache[..., :known, :] = self._kept[earlier].cache[..., :known, :]
        sees = np.tri(len(ids), dtype=bool)[known:]
        piece = Piece(cache, known, ids[known:], range(known, len(ids)), sees)
        return _Kept(cache, self._llama.read([piece], [-1])[0])


def _in_common(one: Sequence[int], other: Sequence[int]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


class TreeState(DecodingState):
    """A token is read only when the logits after it are wanted, and once for all that share it."""

    def __init__(self, llama: Llama, roots: dict[_Node, Tensor], paths: int) -> None:
        self._llama, self._logits = llama, roots
        self._nodes = [root for root in roots for _ in range(paths)]

    def logits(self, wanted: Tensor | None = None) -> Tensor:
        kept = repeat(True) if wanted is None else wanted.flatten().tolist()
        return self._after(list(compress(self._nodes, kept)))

    def advance(self, tokens: Tensor, rows: Tensor | None = None) -> None:
        nodes = self._nodes if rows is None else [self._nodes[n] for n in rows.flatten().tolist()]
        self._nodes = list(map(_Node.then, nodes, tokens.flatten().tolist()))

    def read(self, ids: Tensor) -> Tensor:
        """The logits `(replies, T, vocabulary)` after each of `ids` `(replies, T)`."""
        rows = zip(self._nodes, ids.tolist(), strict=True)
        nodes = [node.then(*own[: n + 1]) for node, own in rows for n in range(len(own))]
        self._nodes = nodes[ids.shape[1] - 1 :: ids.shape[1]]
        return self._after(nodes).unflatten(0, ids.shape)

    def _after(self, nodes: list[_Node]) -> Tensor:
        if lacking := [node for node in nodes if node not in self._logits]:
            self._logits = {n: self._logits[n] for n in nodes if n in self._logits}
            self._logits |= self._read(lacking)
        return torch.stack([self._logits[node] for node in nodes])

    def _read(self, nodes: list[_Node]) -> dict[_Node, Tensor]:
        """With any of their ancestors that were passed over."""
        unread: dict[_Tree, dict[_Node, None]] = defaultdict(dict)
        for node in nodes:
            own, line = unread[node.tree], [node]
            while not ((parent := line[-1].parent) in own or parent.reply in node.tree.places):
                line.append(parent)
            own |= dict.fromkeys(reversed(line))
        pieces = [tree.piece(list(own)) for tree, own in unread.items()]
        order = list(chain(*unread.values()))
        return dict(zip(order, self._llama.read(pieces, list(range(len(order)))), strict=True))
