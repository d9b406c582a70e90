"""The work between two 8-bit products, compiled by Numba. Arrays are fp32, with a row a token.

A product drives PyTorch's code out of the caches, after which each of its small operations takes
ten times its arithmetic. So each function here does in one call what would be several of those.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import float32, njit

Array = np.ndarray

_MOST_MIXED = 64


def _compiled(function: Callable[..., Any]) -> Any:
    compiled = njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return compiled


@_compiled
def level(rows: Array, levelled: Array, scales: Array) -> None:
    """Rotate each row, and divide it by its scale, which leaves it within ±1.

    The rotation is Hadamard's. It spreads an outlying feature over many, and keeps dot products.
    """
    size = rows.shape[1]
    mixed = math.gcd(size, _MOST_MIXED)
    spare = np.empty((2, size), np.float32)
    for row in range(len(rows)):
        values, into = rows[row], levelled[row]
        for turn in range(round(math.log2(mixed))):
            _mix_halves(values, spare[turn % 2])
            values = spare[turn % 2]
        largest = max(_largest_size(values), float32(1e-30))
        scales[row] = largest / math.sqrt(mixed)
        for n in range(size):
            into[n] = values[n] * (float32(1) / largest)


@_compiled
def _mix_halves(values: Array, mixed: Array) -> None:
    second = values[len(values) // 2 :]
    for n in range(len(second)):
        one, other = values[n], second[n]
        mixed[2 * n], mixed[2 * n + 1] = one + other, one - other


@_compiled
def _largest_size(values: Array) -> Any:
    """Sizes are in the order of their bits, and only a maximum of integers is vectorised."""
    bits, most = values.view(np.int32), np.int32(0)
    for n in range(len(bits)):
        most = max(most, np.int32(bits[n] & 0x7FFFFFFF))
    return np.int32(most).view(np.float32)


@_compiled
def add_and_normalise(
    states: Array, product: Array, weight: Array, epsilon: float, levelled: Array, scales: Array
) -> None:
    """Add a product, at its rows' `scales`, to the states. Then `level` their RMS norm."""
    rows, size = states.shape
    for row in range(rows):
        scale, squares = scales[row], float32(0)
        for n in range(size):
            states[row, n] += scale * product[row, n]
            squares += states[row, n] * states[row, n]
        factor = float32(1 / math.sqrt(squares / size + epsilon))
        for n in range(size):
            levelled[row, n] = states[row, n] * factor * weight[n]
    level(levelled, levelled, scales)


@_compiled
def gate(product: Array, levelled: Array, scales: Array) -> None:
    """`level` SwiGLU of a product, at its rows' `scales`. Its first half holds the gates."""
    rows, size = levelled.shape
    for row in range(rows):
        scale, gates, values = scales[row], product[row, :size], product[row, size:]
        for n in range(size):
            opening = scale * gates[n]
            levelled[row, n] = scale * values[n] * opening / (float32(1) + _exp(-opening))
    level(levelled, levelled, scales)


@_compiled
def _exp(power: Any) -> Any:
    """Near enough for a sigmoid. The library's own is not vectorised."""
    x = min(max(power, float32(-30)), float32(30)) / float32(32)
    found = float32(1 / 6) + x * (float32(1 / 24) + x * float32(1 / 120))
    return (float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * found))) ** 32


@_compiled
def place_heads(
    product: Array, scales: Array, cos: Array, sin: Array, queries: Array, cache: Array, start: int
) -> None:
    """Part a product into queries, keys and values, and turn the first two by their positions.

    `queries` are `(heads, rows, size)`. The others go into `cache` `(2, heads, places, size)`.
    """
    heads, rows, size = queries.shape
    shared, half = cache.shape[1], size // 2
    for row in range(rows):
        scale = scales[row]
        for head in range(heads + shared):
            first, second = product[row, head * size :], product[row, head * size + half :]
            turned = queries[head, row] if head < heads else cache[0, head - heads, start + row]
            for n in range(half):
                turned[n] = scale * (first[n] * cos[row, n] - second[n] * sin[row, n])
            for n in range(half):
                turned[half + n] = scale * (second[n] * cos[row, n] + first[n] * sin[row, n])
        for head in range(shared):
            values = product[row, (heads + shared + head) * size :]
            for n in range(size):
                cache[1, head, start + row, n] = scale * values[n]
