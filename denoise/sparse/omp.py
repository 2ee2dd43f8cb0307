"""Batch orthogonal matching pursuit: it works on the Gram matrix and never forms a residual.

Signals with missing entries share no Gram matrix, so each computes the few rows of its own that it needs.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, as_padded_rows, empty, padded, scratch, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.matrices import multiply, product
from denoise._kernels.simd import (
    below,
    largest,
    load,
    lowest_bit,
    maximum,
    replace_lanes,
    splat,
    spread,
    store,
    total,
    zero,
)

SIGNALS_PER_TASK = 1024
"""So few signals stay in the processor's cache, and are done soon enough to let Ctrl-C through."""
_BATCH = 32
"""The correlations of this many signals are computed together."""
_NEGLIGIBLE = 256
"""A squared length below this many machine epsilons is mostly the rounding error of the sums behind it."""


class Stop(NamedTuple):
    """When to stop adding atoms to a signal. The first rule met wins."""

    max_atoms: int
    tolerance: float = 0.0
    """The squared residual norm is within this."""
    penalty: float = 0.0
    """The next atom would lower the squared residual norm by less than this."""

    def scaled(self, scale: float) -> "Stop":
        """The same rules for signals that are multiplied by `scale`."""
        return Stop(self.max_atoms, self.tolerance * scale * scale, self.penalty * scale * scale)


class Codes(NamedTuple):
    """Signal i is the sum over j < counts[i] of values[i, j] × atom indices[i, j]."""

    counts: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    def packed(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and the indices that are in use, signal by signal, with rising indices."""
        used = int(self.counts.sum())
        values, indices = np.empty(used, self.values.dtype), np.empty(used, np.int32)
        _pack(*self, values, indices)
        return values, indices


class Coder:
    """A dictionary of unit-length rows, laid out for the kernel."""

    def __init__(self, atoms: np.ndarray, stop: Stop) -> None:
        count, length = atoms.shape
        self._stop = stop._replace(max_atoms=min(stop.max_atoms, count, length))
        self._limits = np.array([stop.tolerance, stop.penalty, np.finfo(atoms.dtype).eps])
        # An odd number of vectors in a row keeps the rows from competing for the same cache sets.
        width = count + -count % (2 * LANES)
        self._columns = aligned_copy(atoms.T, (padded(length), width + LANES), atoms.dtype)
        self._gram = aligned_copy(product(atoms, atoms.T, atoms.dtype), (count, width), atoms.dtype)

    @cached_property
    def _squares(self) -> np.ndarray:
        return aligned_copy(self._columns**2, dtype=self._columns.dtype)

    def encode(self, signals: np.ndarray, weights: np.ndarray | None = None) -> Codes:
        """`weights`, from 0 to 1, multiply each entry's squared error. A missing entry has weight 0.

        Its value is not used, but must be finite.
        """
        dtype, (length, width), most = self._columns.dtype, self._columns.shape, self._stop.max_atoms
        signals = as_padded_rows(signals, length, dtype)
        shape = len(signals), most
        codes = Codes(np.zeros(len(signals), np.int32), np.empty(shape, np.int32), np.empty(shape, dtype))
        basis = zeros((most, self._gram.shape[1]), dtype)
        if weights is not None:
            weights = as_padded_rows(weights, length, dtype)
            weighted = aligned_copy(signals * weights, dtype=dtype)
            correlations, scales = (
                as_padded_rows(product(rows, columns[:, : basis.shape[1]], dtype), basis.shape[1], dtype)
                for rows, columns in ((weighted, self._columns), (weights, self._squares))
            )
            epsilon = self._limits[2]
            # Atoms get unit length on what is known. One that lies almost wholly outside it is not used.
            scales = np.where(
                scales > _NEGLIGIBLE * epsilon, 1 / np.sqrt(scales.clip(epsilon, dtype=dtype)), 0
            )
            energies = np.einsum("ij,ij->i", weighted, signals).astype(float)
            room = zeros((1, basis.shape[1]), dtype), zeros((length,), dtype), basis
            _encode_weighted(
                correlations * scales, energies, weights, scales, self._columns, self._limits, *codes, *room
            )
            return codes
        batches = scratch((_BATCH, length), (_BATCH, width), dtype=dtype.type)
        members, energies = np.empty(_BATCH, np.int32), np.empty(_BATCH)
        _encode(signals, self._columns, self._gram, self._limits, *codes, *batches, basis, members, energies)
        return codes


class Decoder:
    """Atoms that consist of equal `runs`, such as a patch's channels, laid out for the kernel."""

    def __init__(self, atoms: np.ndarray, runs: int = 1) -> None:
        self._run = atoms.shape[1] // runs
        self._atoms = aligned_copy(atoms.reshape(len(atoms), runs, -1), (len(atoms), runs, padded(self._run)))

    def decode(self, codes: Codes, gains: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The coded signals in padded rows. Each run is multiplied by its gain, and its offset is added."""
        signals = empty((len(offsets), padded(self._atoms.shape[1] * self._run)))
        numbers = (np.ascontiguousarray(each, np.float32) for each in (gains, offsets))
        _decode(*codes, self._atoms, self._run, *numbers, signals)
        return signals


@kernel
def _pack(
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    all_values: np.ndarray,
    all_indices: np.ndarray,
) -> None:
    at = 0
    for i in range(len(counts)):
        for j in range(counts[i]):
            rank = 0
            for other in range(counts[i]):
                rank += indices[i, other] < indices[i, j] + (other < j)
            all_values[at + rank], all_indices[at + rank] = values[i, j], indices[i, j]
        at += counts[i]


@kernel
def _decode(
    counts: np.ndarray, indices: np.ndarray, values: np.ndarray, atoms: np.ndarray, run: int,
    gains: np.ndarray, offsets: np.ndarray, signals: np.ndarray,
) -> None:  # fmt: skip
    _, runs, length = atoms.shape
    for i in range(len(counts)):
        store(signals, (i + 1) * signals.shape[1] - LANES, zero(signals))
        for part in range(runs):
            for k in range(0, length, LANES):
                sums = _plus_atoms(zero(atoms), counts, indices, values, i, atoms, part * length + k)
                sums = sums * splat(gains[i, part]) + splat(offsets[i, part])
                # What passes a run's end is zeros, which the next run overwrites.
                store(
                    signals,
                    i * signals.shape[1] + part * run + k,
                    replace_lanes(zero(atoms), sums, 0, run - k),
                )


@kernel
def add_decoded(
    counts: np.ndarray, indices: np.ndarray, values: np.ndarray, atoms: np.ndarray, signals: np.ndarray
) -> None:
    """Add the coded signals to `signals`. Its rows and the atoms are padded."""
    length = atoms.shape[1]
    for i in range(len(counts)):
        for k in range(0, length, LANES):
            at = i * length + k
            store(signals, at, _plus_atoms(load(signals, at), counts, indices, values, i, atoms, k))


@subroutine
def _plus_atoms(
    sums: Any, counts: np.ndarray, indices: np.ndarray, values: np.ndarray, signal: int,
    atoms: np.ndarray, offset: int,
) -> Any:  # fmt: skip
    """The vector `sums`, plus the part of one coded signal that starts at `offset` in each atom."""
    length = atoms.size // len(atoms)
    for j in range(counts[signal]):
        sums += splat(values[signal, j]) * load(atoms, indices[signal, j] * length + offset)
    return sums


@kernel
def _encode(
    signals: np.ndarray, columns: np.ndarray, gram: np.ndarray, limits: np.ndarray,
    counts: np.ndarray, indices: np.ndarray, values: np.ndarray,
    batch: np.ndarray, correlations: np.ndarray, basis: np.ndarray, members: np.ndarray, energies: np.ndarray,
) -> None:  # fmt: skip
    length = signals.shape[1]
    waiting = 0
    for i in range(len(signals)):
        squares = zero(signals)
        for k in range(0, length, LANES):
            part = load(signals, i * length + k)
            store(batch, waiting * length + k, part)
            squares += part * part
        energy = total(squares)
        # Most image patches need no atom, and so no correlations.
        if energy > limits[0] and energy >= limits[1]:
            members[waiting], energies[waiting] = i, energy
            waiting += 1
        if waiting == len(members) or i == len(signals) - 1:
            multiply(correlations, batch, columns, waiting, length, gram.shape[1])
            for slot in range(waiting):
                row = members[slot]
                counts[row] = _pursue(
                    correlations[slot], energies[slot], gram, limits, basis, indices[row], values[row], None
                )
            waiting = 0


@kernel
def _encode_weighted(
    correlations: np.ndarray, energies: np.ndarray, weights: np.ndarray, scales: np.ndarray,
    columns: np.ndarray, limits: np.ndarray, counts: np.ndarray, indices: np.ndarray, values: np.ndarray,
    gram: np.ndarray, entries: np.ndarray, basis: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(energies)):
        own = columns, weights[i], scales[i], entries
        counts[i] = _pursue(correlations[i], energies[i], gram, limits, basis, indices[i], values[i], own)
        for j in range(counts[i]):
            values[i, j] *= scales[i, indices[i, j]]


@subroutine
def _weighted_row(gram: np.ndarray, atom: int, own: tuple[np.ndarray, ...]) -> None:
    """Put one row of a signal's own Gram matrix into gram[0]."""
    columns, weights, scales, entries = own
    length, width = columns.shape
    for i in range(length):
        entries[i] = columns[i, atom] * weights[i] * scales[atom]
    for k in range(0, gram.shape[1], LANES):
        s0 = s1 = s2 = s3 = zero(gram)  # Independent sums hide the latency of a multiply-add.
        for i in range(0, length, 4):
            at = i * width + k
            s0 += spread(entries, i) * load(columns, at)
            s1 += spread(entries, i + 1) * load(columns, at + width)
            s2 += spread(entries, i + 2) * load(columns, at + 2 * width)
            s3 += spread(entries, i + 3) * load(columns, at + 3 * width)
        store(gram, k, (s0 + s1 + (s2 + s3)) * load(scales, k))


@subroutine
def _pursue(
    correlations: np.ndarray, energy: float, gram: np.ndarray, limits: np.ndarray,
    basis: np.ndarray, chosen: np.ndarray, values: np.ndarray, own: tuple[np.ndarray, ...] | None,
) -> int:  # fmt: skip
    """Code one signal, and return its number of atoms. With weights, `own` is as for `_weighted_row`.

    The chosen atoms are orthonormalised as they come. basis[j] holds every atom's correlation with the j-th
    orthonormal direction, and values[j] the signal's, until the last loop turns those into coefficients.
    """
    width = gram.shape[1]
    tolerance, penalty, epsilon = limits[0], limits[1], limits[2]
    # A correlation within four epsilons of the signal's length is rounding error. Both are squared here.
    rounding = 16 * epsilon * epsilon * energy
    count, peaks = 0, zero(gram)
    for k in range(0, width, LANES):
        peaks = maximum(peaks, load(correlations, k) * load(correlations, k))
    while count < len(chosen) and energy > tolerance:
        peak = largest(peaks)
        if not peak > rounding:
            break
        atom = lane = lowest_bit(~below(peaks, splat(peak)))
        for k in range(lane + width - LANES, -1, -LANES):
            atom = k if correlations[k] * correlations[k] == peak else atom
        row = atom
        if own is not None:
            _weighted_row(gram, atom, own)
            row = 0
        novelty = gram[row, atom]  # The squared length of what the chosen atoms cannot explain of this one.
        for j in range(count):
            novelty -= basis[j, atom] * basis[j, atom]
        if novelty < _NEGLIGIBLE * epsilon or peak < penalty * novelty:
            break
        scale = gram.dtype.type(1) / np.sqrt(novelty)
        step = values[count] = scale * correlations[atom]
        energy -= peak / novelty
        chosen[count], basis[count, atom] = atom, novelty * scale
        count += 1
        if count == len(chosen) or not energy > tolerance:
            break
        peaks = zero(gram)
        for k in range(0, width, 2 * LANES):
            first, second = load(gram, row * width + k), load(gram, row * width + k + LANES)
            for j in range(count - 1):
                share = spread(basis, j * width + atom)
                first -= share * load(basis, j * width + k)
                second -= share * load(basis, j * width + k + LANES)
            first, second = first * splat(scale), second * splat(scale)
            store(basis, (count - 1) * width + k, first)
            store(basis, (count - 1) * width + k + LANES, second)
            first = load(correlations, k) - splat(step) * first
            second = load(correlations, k + LANES) - splat(step) * second
            store(correlations, k, first)
            store(correlations, k + LANES, second)
            peaks = maximum(peaks, maximum(first * first, second * second))
    for j in range(count - 1, -1, -1):
        for later in range(j + 1, count):
            values[j] -= basis[j, chosen[later]] * values[later]
        values[j] /= basis[j, chosen[j]]
    return count
