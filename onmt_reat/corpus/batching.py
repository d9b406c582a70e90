"""Batches that need little padding."""

import numpy as np

_BATCHES_IN_A_POOL = 256


def similar_batches(lengths: np.ndarray, size: int) -> list[np.ndarray]:
    """Divide the rows of `lengths` `(rows, sides)` into batches that are alike on every side.

    As in a k-d tree, a group is halved along its most uneven side until it is one batch. Only
    the last batch can be short.
    """
    pending, batches = [np.arange(len(lengths))], []
    while pending:
        group = pending.pop()
        if len(group) > size:
            side = lengths[group].std(axis=0).argmax()
            group = group[np.argsort(lengths[group, side], kind="stable")]
            middle = -(-len(group) // size) // 2 * size
            pending += [group[middle:], group[:middle]]
        elif len(group):
            batches.append(group)
    return batches


class BatchOrder:
    """An endless series of batches, which holds every pair once in each epoch.

    Batch n depends only on the seed, so a run can resume from its step number alone.
    """

    def __init__(self, lengths: np.ndarray, batch_size: int, seed: tuple[int, ...]) -> None:
        self._lengths = lengths
        self._batch_size = batch_size
        self._seed = seed
        self._epoch: tuple[int, list[np.ndarray]] = (-1, [])
        self.batches_in_an_epoch = -(-len(lengths) // batch_size)

    def __getitem__(self, number: int) -> np.ndarray:
        epoch, place = divmod(number, self.batches_in_an_epoch)
        if self._epoch[0] != epoch:
            self._epoch = (epoch, self._draw_epoch(epoch))
        return self._epoch[1][place]

    def _draw_epoch(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng((*self._seed, epoch))
        shuffled = random.permutation(len(self._lengths))
        pool_size = self._batch_size * _BATCHES_IN_A_POOL
        batches = [
            pool[places]
            for pool in np.split(shuffled, range(pool_size, len(shuffled), pool_size))
            for places in similar_batches(self._lengths[pool], self._batch_size)
        ]
        return [batches[place] for place in random.permutation(len(batches))]
