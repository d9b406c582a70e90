"""Which runs of three tokens people have written."""

import numpy as np

from onmt_reat.corpus.sequences import BOS, EOS, Sequences


class Trigrams:
    """Those of some texts' tokens, with each text's start and end."""

    def __init__(self, texts: Sequences, vocabulary_size: int) -> None:
        self._size = vocabulary_size
        self._known = np.unique(self._keys(texts))

    def count_new(self, texts: Sequences) -> np.ndarray:
        keys = self._keys(texts)
        nearest = self._known.take(np.searchsorted(self._known, keys), mode="clip")
        owners = np.repeat(np.arange(len(texts)), texts.lengths)
        return np.bincount(owners, nearest != keys, minlength=len(texts))

    def _keys(self, texts: Sequences) -> np.ndarray:
        """One for each token, with its two neighbours."""
        ids, real = texts.ids.astype(np.int64), texts.lengths > 0
        before, after = np.roll(ids, 1), np.roll(ids, -1)
        before[texts.starts[real]] = BOS
        after[(texts.starts + texts.lengths - 1)[real]] = EOS
        return (before * self._size + ids) * self._size + after
