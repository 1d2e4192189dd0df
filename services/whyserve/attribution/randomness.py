"""A counter-based generator (SplitMix64): each stream depends on its keys alone, never on a thread or a batch."""

import numpy as np

from whyserve.models.jit import inlined

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inlined
def draw(stream: np.uint64, index: int) -> np.uint64:
    """The stream's 64 bits number `index`. They serve as a stream in turn."""
    bits = stream + (np.uint64(index) + np.uint64(1)) * _GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(bits: np.uint64, bound: int) -> np.uint64:
    """A whole number under `bound`, from the upper half of `bits`."""
    return ((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@inlined
def fraction(bits: np.uint64) -> float:
    """A number between 0 and 1, from the lower half of `bits`."""
    return (float(np.uint32(bits)) + 0.5) / 2.0**32
