"""The compiled coordinate descent behind `lasso.Coder`, for rows with a strong ridge.

A ridge spreads a code over a hundred words or more, where an active set is slow. It also weakens the words'
hold on each other, so that a few sweeps converge.

Words move four at a time, so that the processor never waits for a single sum.
"""

from typing import NamedTuple

import numpy as np

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.lanes import BARE, inlined, load, store, total

# Sweeps cover the words in use and those within this share of their threshold.
MARGIN = 0.15
# A sweep that lowers the objective by less than this share of |x|^2 is the last.
TOLERANCE = 1e-3
MOST_SWEEPS = 1000
# Words are padded to a multiple of this many numbers, which are handled as one vector.
CHUNK = 128

U = np.uint64
F = np.float32


class Descent(NamedTuple):
    """The words, the greatest of their squared lengths, and scratch arrays."""

    words: Array
    energy: F
    slopes: Array
    codes: Array
    chosen: Array
    residual: Array
    scanned: Array


@njit(cache=True, **BARE)
def descend_rows(
    X: Array,
    pulls: Array,
    thresholds: Array,
    owners: Array,
    ridges: Array,
    upper: float,
    work: Descent,
    found: tuple[Array, Array, Array],
) -> int:
    """As `lasso_active_set.solve_rows`, but from the rows themselves."""
    counts, words, codes = found
    bounds, end = (F(-np.inf if upper == np.inf else 0), F(upper)), 0
    for i in range(len(X)):
        size = _descend(X[i], pulls[i], thresholds[owners[i]], F(ridges[i]), bounds, work)
        first = end
        for word in work.chosen[:size]:
            words[end], codes[end] = word, work.codes[word]
            end += work.codes[word] != 0
        counts[i] = end - first
    return end


@inlined
def _descend(x: Array, pull: Array, thresholds: Array, ridge: F, bounds: tuple[F, F], work: Descent) -> int:
    size, enough = _start(x, pull, thresholds, ridge, bounds, work), F(0)
    for j in range(len(x)):
        enough += F(TOLERANCE) * x[j] * x[j]
    slack, seed = F(-1), U(1)
    for sweep in range(MOST_SWEEPS):
        seed = _shuffle(work.chosen, size, seed)
        gain, moved = _sweep(pull, thresholds, ridge, bounds, size, work), F(0)
        for j in range(len(x)):
            moved += (work.residual[j] - work.scanned[j]) ** 2
        if sweep == 0 or (gain <= enough and moved > slack):
            size, slack, entering = _choose(pull, thresholds, work)
            if sweep and not entering:
                break
        elif gain <= enough:
            break
    return size


@inlined
def _start(x: Array, pull: Array, thresholds: Array, ridge: F, bounds: tuple[F, F], work: Descent) -> int:
    """Begin near the code that the ridge and the pull would give on their own."""
    codes, size = work.codes, 0
    for m in range(U(len(pull))):
        code = min(max(pull[m] / ridge, bounds[0]), bounds[1])
        codes[m] = code if abs(pull[m]) > F(0.1) * thresholds[m] else F(0)
    for m in range(U(len(pull))):
        work.chosen[U(size)] = m
        size += codes[m] != 0
    for j in range(len(work.residual)):
        work.residual[j] = x[j] if j < len(x) else F(0)
    for a in range(0, size, 4):
        w0, w1, w2, w3 = four = _four(a, size, work)
        _explain(
            four, (codes[w0], codes[w1] * F(w1 != w0), codes[w2] * F(w2 != w1), codes[w3] * F(w3 != w2)), work
        )
    return size


@inlined
def _choose(pull: Array, thresholds: Array, work: Descent) -> tuple[int, F, bool]:
    """Scan all words. Returns how many to sweep, the squared distance that the residual must move before
    any other can enter, and whether an unused one enters now."""
    slopes, size, entering = work.slopes, 0, False
    for m in range(U(0), U(len(pull)), U(4)):
        w0, w1, w2, w3 = four = m, m + U(1), m + U(2), m + U(3)
        slopes[w0], slopes[w1], slopes[w2], slopes[w3] = _correlations(four, work)
    lowest = F(thresholds[0]).view(np.int32)
    for m in range(U(len(pull))):
        gap, unused = thresholds[m] - abs(slopes[m] + pull[m]), work.codes[m] == 0
        entering |= unused & (gap < 0)
        slopes[m] = F((not unused) | (gap < F(MARGIN) * thresholds[m]))
        lowest = min(lowest, F(thresholds[m]).view(np.int32))
    for m in range(U(len(pull))):
        work.chosen[U(size)] = m
        size += slopes[m] > 0
    for j in range(len(work.residual)):
        work.scanned[j] = work.residual[j]
    return size, (F(MARGIN) * np.int32(lowest).view(F)) ** 2 / work.energy, entering


@inlined
def _sweep(pull: Array, thresholds: Array, ridge: F, bounds: tuple[F, F], size: int, work: Descent) -> F:
    """Move each chosen word towards its best code, and return about how much the objective fell."""
    # With this curvature, four words that move at once lower the objective even if they are all alike.
    curvature = max(work.energy, F(2.5) * work.energy - F(0.5) * ridge)
    gain, terms = F(0), (pull, thresholds, curvature, F(1) / (curvature + ridge), bounds)
    for a in range(0, size, 4):
        w0, w1, w2, w3 = four = _four(a, size, work)
        s0, s1, s2, s3 = _correlations(four, work)
        d0 = _move(w0, s0, terms, work)
        d1 = _move(w1, s1, terms, work) if a + 1 < size else F(0)
        d2 = _move(w2, s2, terms, work) if a + 2 < size else F(0)
        d3 = _move(w3, s3, terms, work) if a + 3 < size else F(0)
        _explain(four, (d0, d1, d2, d3), work)
        gain += d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
    return (curvature + ridge) * gain


@inlined
def _move(word: U, correlation: F, terms: tuple[Array, Array, F, F, tuple[F, F]], work: Descent) -> F:
    """Soft-threshold one code, and return its change."""
    pull, thresholds, curvature, scale, (low, high) = terms
    code, threshold = work.codes[word], thresholds[word]
    slope = correlation + (pull[word] + curvature * code)
    best = min(max((slope - min(max(slope, -threshold), threshold)) * scale, low), high)
    work.codes[word] = best
    return best - code


@inlined
def _shuffle(chosen: Array, size: int, seed: U) -> U:
    """Words that share a direction converge far sooner in a fresh order than in a fixed one."""
    for a in range(U(1), U(size)):
        seed = seed * U(6364136223846793005) + U(1)
        other = (seed >> U(32)) * (a + U(1)) >> U(32)
        chosen[a], chosen[other] = chosen[other], chosen[a]
    return seed


@inlined
def _four(a: int, size: int, work: Descent) -> tuple[U, ...]:
    """The next chosen words. The last one repeats to fill up."""
    chosen, last = work.chosen, size - 1
    return U(chosen[a]), U(chosen[min(a + 1, last)]), U(chosen[min(a + 2, last)]), U(chosen[min(a + 3, last)])


@inlined
def _correlations(four: tuple[U, ...], work: Descent) -> tuple[F, ...]:
    (w0, w1, w2, w3), words = four, work.words
    s0 = s1 = s2 = s3 = F(0)
    for start in range(0, len(work.residual), CHUNK):
        residual = load(work.residual, start, CHUNK)
        s0 += total(residual * load(words[w0], start, CHUNK))
        s1 += total(residual * load(words[w1], start, CHUNK))
        s2 += total(residual * load(words[w2], start, CHUNK))
        s3 += total(residual * load(words[w3], start, CHUNK))
    return s0, s1, s2, s3


@inlined
def _explain(four: tuple[U, ...], codes: tuple[F, ...], work: Descent) -> None:
    for start in range(0, len(work.residual), CHUNK):
        residual = load(work.residual, start, CHUNK)
        for k in range(4):
            residual -= codes[k] * load(work.words[four[k]], start, CHUNK)
        store(work.residual, start, residual)
