"""Random draws that are pure functions of a seed, a step and an element.

They depend on no library's generator, so a test replays anywhere and in any release.
The mixer is SplitMix64's (Steele, Lea and Flood, 2014). Stored seeds depend on all this.
"""

import hashlib
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Ints
from scoring_service.kernels import kernel

Words = NDArray[np.uint64]
Mixed = TypeVar("Mixed", Words, np.uint64)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def keys_of(names: Iterable[str]) -> Words:
    """A key for each element, or purpose, from its name."""
    digests = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names)
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def mix(words: Mixed) -> Mixed:
    words = words ^ (words >> np.uint64(30))
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words


_mix_word = kernel(mix)


def bits(seeds: Words, step: int | Ints, keys: Words) -> Words:
    """53 random bits, which JSON and spreadsheets' readers hold exactly. The arrays broadcast."""
    strides = np.multiply(np.asarray(step + 1, np.uint64), _GOLDEN)
    return mix(mix(seeds + strides) ^ keys) >> np.uint64(11)


@kernel
def uniform_draw(seed: np.uint64, step: int, key: np.uint64) -> float:
    """A single one of `uniform`'s draws, for a kernel."""
    mixed = _mix_word(_mix_word(seed + np.uint64(step + 1) * _GOLDEN) ^ key)
    return float(mixed >> np.uint64(11)) * 2.0**-53


def uniform(seeds: Words, step: int | Ints, keys: Words) -> NDArray[np.float64]:
    """In [0, 1)."""
    return np.ldexp(bits(seeds, step, keys).astype(float), -53)


def normal(seeds: Words, step: int, keys: Words) -> NDArray[np.float64]:
    """Standard normal, by Box and Muller's method."""
    radius = np.sqrt(-2 * np.log1p(-uniform(seeds, step, keys)))
    return radius * np.cos(2 * np.pi * uniform(seeds, step, ~keys))
