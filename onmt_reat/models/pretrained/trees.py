"""Replies as a tree of tokens under their prompt, so that nothing is read twice or in vain."""

from collections import defaultdict, deque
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

_PROMPTS_KEPT = 8
_SPARE_PLACES = 96


@dataclass(eq=False)
class _Tree:
    """A prompt's cache. The tokens of its replies follow it there, in the order of reading."""

    prompt: list[int]
    cache: Tensor
    length: int
    places: dict[tuple[int, ...], list[int]] = field(default_factory=lambda: {(): []})

    def piece(self, nodes: Sequence["_Node"]) -> Piece:
        """Gives the nodes their places. Parents come before their children."""
        start, self.length = self.length, self.length + len(nodes)
        if (lacking := self.length - self.cache.shape[3]) > 0:
            self.cache = torch.nn.functional.pad(self.cache, (0, 0, 0, lacking + _SPARE_PLACES))
        sees = np.tile(np.arange(self.length) < len(self.prompt), (len(nodes), 1))
        for row, node in enumerate(nodes):
            self.places[node.reply] = [*self.places[node.reply[:-1]], start + row]
            sees[row, self.places[node.reply]] = True
        positions = [len(self.prompt) + len(node.reply) - 1 for node in nodes]
        return Piece(self.cache, start, [node.reply[-1] for node in nodes], positions, sees)


class _Node(NamedTuple):
    tree: _Tree
    reply: tuple[int, ...] = ()  # So far.

    def then(self, *tokens: int) -> "_Node":
        return _Node(self.tree, self.reply + tokens)


class PromptReader:
    """It keeps the last few prompts: a conversation's next one starts as its last did."""

    def __init__(self, llama: Llama) -> None:
        self._llama = llama
        self._kept: deque[tuple[_Tree, Tensor]] = deque(maxlen=_PROMPTS_KEPT)

    def start(self, prompts: Sequence[list[int]], paths: int) -> "TreeState":
        return TreeState(self._llama, dict(map(self._root, prompts)), paths)

    def _root(self, ids: list[int]) -> tuple[_Node, Tensor]:
        """With the logits of a reply's first token."""
        tree = _Tree(ids, self._llama.new_cache(len(ids) + _SPARE_PLACES), len(ids))
        known, logits = 0, None
        if self._kept:
            earlier, last = max(self._kept, key=lambda kept: _in_common(kept[0].prompt, ids))
            logits = last if earlier.prompt == ids else None
            known = _in_common(earlier.prompt, ids[:-1] if logits is None else ids)
            tree.cache[..., :known, :] = earlier.cache[..., :known, :]
        if logits is None:
            sees = np.tri(len(ids), dtype=bool)[known:]
            piece = Piece(tree.cache, known, ids[known:], range(known, len(ids)), sees)
            (logits,) = self._llama.read([piece], [-1])
            self._kept.append((tree, logits))
        return _Node(tree), logits


def _in_common(one: list[int], other: list[int]) -> int:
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
        for tree, reply in nodes:
            starts = (reply[:length] for length in range(1, len(reply)))
            for start in (*(one for one in starts if one not in tree.places), reply):
                unread[tree][_Node(tree, start)] = None
        pieces = [tree.piece(list(own)) for tree, own in unread.items()]
        order = list(chain(*unread.values()))
        return dict(zip(order, self._llama.read(pieces, list(range(len(order)))), strict=True))
