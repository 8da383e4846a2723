"""The compiled active-set method behind `lasso.Coder`.

For each row it minimises  c'(G + ridge I)c / 2 - b'c + sum_m threshold_m |c_m|.  The free words stay at
their optimum throughout, with the inverse of their Gram matrix at hand. Every other word rests at a bound for
as long as its slope, its correlation with the residual, is within limits. One that exceeds them enters, and
the free ones give way along a straight line. One that reaches zero on the way is dropped, and one that reaches
the upper bound is pinned there. Linearly dependent words therefore need no special care.

A scan of all words is the costly step. So it nominates several, and those enter, best first, until a new scan
is worth its cost.
"""

from typing import NamedTuple

import numpy as np

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.lanes import (
    BARE,
    Lanes,
    any_of,
    gather,
    inlined,
    lane_numbers,
    largest,
    load,
    maxima,
    maximum,
    repeated,
    store,
    total,
    viewed,
    where,
)

# A scan takes so many words at once. The number of words is a multiple of it.
SPAN = 128
# So many free words are handled at once.
GROUP = 16
# So many words compete in a round. The more words a scan covers, the more rounds follow it.
NOMINEES = GROUP
WORDS_PER_ROUND, MOST_ROUNDS = 1024, 4
# A nominee enters if its excess is still this share of the largest in the scan.
ENTRY_SHARE = 0.15
# An excess below this share of the first scan's largest is rounding error.
TOLERANCE = 1e-5
# As many as a key can number.
MAX_WORDS = 2**14
# Stands for no limit. Infinity would not make a key.
FAR = np.float32(1e30)

# Unsigned indices spare numba's test for negative ones.
U = np.uint64
F = np.float32


class Work(NamedTuple):
    """Scratch arrays: every word's limits, the nominees and their slopes, and the rest for each free word.

    `products` are those with the nominees. Past the last free word, `codes` and `inverse` are zero.
    """

    low: Array
    high: Array
    nominees: Array
    slopes: Array
    words: Array
    products: Array
    codes: Array
    signs: Array
    column: Array
    shift: Array
    inverse: Array


class Problem(NamedTuple):
    gram: Array
    b: Array
    thresholds: Array
    ridge: float
    upper: float


@njit(cache=True, **BARE)
def solve_rows(
    gram: Array,
    correlations: Array,
    thresholds: Array,
    owners: Array,
    ridges: Array,
    upper: float,
    work: Work,
    found: tuple[Array, Array, Array],
) -> int:
    """Write each row's number of words, the words and their codes to `found`, and return the total number.

    Row i uses `thresholds[owners[i]]`. With a finite `upper`, codes lie in [0, upper]. Overwrites
    `correlations`.
    """
    counts, words, codes = found
    end = pinned = 0
    for i in range(len(correlations)):
        problem, start = Problem(gram, correlations[i], thresholds[owners[i]], ridges[i], upper), end
        if i == 0 or pinned or owners[i] != owners[i - 1]:
            for word in range(len(work.low)):
                _rest(word, 0.0, problem, work)
        free, pinned = _solve(problem, work)
        for a in range(U(free)):
            words[U(end)], codes[U(end)], end = work.words[a], work.codes[a], end + 1
            _rest(work.words[a], 0.0, problem, work)
            _clear(a, free, work)
        for word in range(len(work.low) if pinned else 0):
            if work.high[word] == FAR:
                words[end], codes[end], end = word, upper, end + 1
        counts[i] = end - start
    return end


@inlined
def _solve(problem: Problem, work: Work) -> tuple[int, int]:
    """Returns the number of free words and of pinned ones."""
    free, pinned, floor = 0, 0, F(0)
    for scan in range(10 * len(problem.b)):
        keys = _scan(problem, free, work)
        floor = floor if scan else max(F(TOLERANCE) * largest(keys), F(1) / FAR)
        least, moved = max(F(ENTRY_SHARE) * largest(keys), floor), False
        for _ in range(min(1 + len(problem.b) // WORDS_PER_ROUND, MOST_ROUNDS)):
            best = maxima(keys, NOMINEES)
            if not any_of(best > least):
                break
            store(work.nominees, 0, viewed(best, np.int32) & MAX_WORDS - 1)
            free, pinned, entered = _admit(least, free, pinned, problem, work)
            if not entered:
                break
            keys, moved = where(keys == repeated(best, SPAN), -np.inf, keys), True
        if not moved:
            break
    return free, pinned


@inlined
def _scan(problem: Problem, free: int, work: Work) -> Lanes:
    """The best key among the words at each place in a span."""
    best = repeated(F(-np.inf), SPAN)
    for start in range(0, len(problem.b), SPAN):
        slopes = load(problem.b, start, SPAN)
        for a in range(U(free)):
            slopes -= work.codes[a] * load(problem.gram[work.words[a]], start, SPAN)
        low, high = load(work.low, start, SPAN), load(work.high, start, SPAN)
        best = maximum(best, _keys(slopes, low, high, lane_numbers(SPAN) | start))
    return best


@inlined
def _keys(slopes: Lanes, low: Lanes, high: Lanes, numbers: Lanes) -> Lanes:
    """Each slope's excess, with its number for the lowest bits: the largest key tells which word it is."""
    excess = maximum(slopes - high, low - slopes)
    return viewed(viewed(excess, np.int32) & -MAX_WORDS | numbers, np.float32)


@inlined
def _admit(least: np.float32, free: int, pinned: int, problem: Problem, work: Work) -> tuple[int, int, bool]:
    """Let the nominees enter whose excess is above `least`. Also returns whether any did."""
    b, low, high = _nominated(problem.b, work), _nominated(work.low, work), _nominated(work.high, work)
    for a in range(U(free)):
        store(work.products[a], 0, _nominated(problem.gram[work.words[a]], work))
    for turn in range(NOMINEES):
        slopes = b - _weighted(work.codes, work.products, 0, free)
        store(work.slopes, 0, slopes)
        key = largest(_keys(slopes, low, high, lane_numbers(NOMINEES)))
        if not key > least or free == len(work.words):
            return free, pinned, turn > 0
        nominee = U(F(key).view(np.int32) & NOMINEES - 1)
        free, pins, unpins = _enter(nominee, free, problem, work)
        if pins or unpins:
            return free, pinned + pins - unpins, True
        entered = lane_numbers(NOMINEES) == nominee
        low, high = where(entered, -FAR, low), where(entered, FAR, high)
    return free, pinned, True


@inlined
def _nominated(values: Array, work: Work) -> Lanes:
    return gather(values, work.nominees, 0, NOMINEES)


@inlined
def _enter(nominee: np.uint64, free: int, problem: Problem, work: Work) -> tuple[int, int, int]:
    """Move a word's code until its excess is gone or it has crossed to its other bound.

    Returns the number of free words, and how many were pinned and unpinned, either of which changes `b`.
    """
    word, slope, upper = U(work.nominees[nominee]), np.float64(work.slopes[nominee]), problem.upper
    over, under = slope - work.high[word], work.low[word] - slope
    excess, sign = max(over, under), 1.0 if over > under else -1.0
    code, room, pins, unpins = 0.0, upper, 0, 0
    if work.high[word] == FAR:
        code, unpins = upper, 1
        _add_row(word, upper, problem)
    products, diagonal = _nominated(problem.gram[word], work), problem.gram[word, word] + problem.ridge
    while True:
        curvature = max(diagonal - _give_way(nominee, free, work), 1e-7 * diagonal)
        distance, blocker, bound = _blocked(min(excess / curvature, room), sign, upper, free, work)
        for a in range(0, free, GROUP):
            store(work.codes, a, load(work.codes, a, GROUP) - distance * sign * load(work.shift, a, GROUP))
        code, excess, room = code + distance * sign, excess - distance * curvature, room - distance
        if blocker == free and room > 0:
            _grow(free, curvature, code, sign if upper == np.inf else 1.0, work)
            work.words[U(free)], work.low[word], work.high[word] = word, -FAR, FAR
            store(work.products[U(free)], 0, products)
            return free + 1, pins, unpins
        resting = word if blocker == free else U(work.words[U(blocker)])
        bound = upper if blocker == free and sign > 0 else bound
        _rest(resting, bound, problem, work)
        if bound:
            pins += 1
            _add_row(resting, -upper, problem)
        if blocker == free:
            return free, pins, unpins
        free -= 1
        _drop(U(blocker), U(free), work)


@inlined
def _rest(word: int, bound: float, problem: Problem, work: Work) -> None:
    """Set the limits of the slope within which a word stays at zero or at the upper bound."""
    threshold = problem.thresholds[U(word)]
    if bound:
        work.low[U(word)], work.high[U(word)] = threshold + problem.ridge * bound, FAR
    else:
        work.low[U(word)], work.high[U(word)] = -threshold if problem.upper == np.inf else -FAR, threshold


@inlined
def _give_way(nominee: np.uint64, free: int, work: Work) -> float:
    """Set `shift`, the entering word in terms of the free ones, and return the energy that they explain."""
    for a in range(U(free)):
        work.column[a] = work.products[a, nominee]
    explained = repeated(0.0, GROUP)
    for start in range(0, free + 1, GROUP):
        shift = _weighted(work.column, work.inverse, start, free)
        store(work.shift, start, shift)
        explained += shift * load(work.column, start, GROUP)
    return total(explained)


@inlined
def _weighted(weights: Array, rows: Array, start: int, free: int) -> Lanes:
    """weights[:free] @ rows[:free, start : start + GROUP], where one of the two is zero past `free`."""
    sums = repeated(rows.dtype.type(0), GROUP)
    # Four rows at a time, so that the processor doesn't wait for a single sum.
    for a in range(0, free, 4):
        four = weights[U(a)] * load(rows[U(a)], start, GROUP)
        for later in range(1, 4):
            four += weights[U(a + later)] * load(rows[U(a + later)], start, GROUP)
        sums += four
    return sums


@inlined
def _blocked(distance: float, sign: float, upper: float, free: int, work: Work) -> tuple[float, int, float]:
    """How far the entering code can move, which free word stops it (`free` for none), and at which bound."""
    codes, signs, shift = work.codes, work.signs, work.shift
    blocker, bound, beyond = free, 0.0, repeated(0.0, GROUP)
    for a in range(0, free, GROUP):
        sizes = load(signs, a, GROUP) * (load(codes, a, GROUP) - distance * sign * load(shift, a, GROUP))
        beyond = maximum(beyond, maximum(0 - sizes, sizes - upper))
    if any_of(beyond > 0):
        for place in range(free):
            size = signs[place] * (codes[place] - distance * sign * shift[place])
            if (size < 0 or size > upper) and shift[place]:
                blocker, bound = place, 0.0 if size < 0 else upper
                distance = max((codes[place] - bound) / (sign * shift[place]), 0.0)
    return distance, blocker, bound


@inlined
def _grow(free: int, curvature: float, code: float, sign: float, work: Work) -> None:
    """Append the entering word to the free ones."""
    _put(work.shift, free, -1.0)
    _put(work.codes, free, code)
    _put(work.signs, free, sign)
    _add_outer(free + 1, 1 / curvature, work)


@inlined
def _put(values: Array, place: int, value: float) -> None:
    """values[place] = value. A vector that is loaded just after a store to one lane would have to wait."""
    start = place & -GROUP
    store(values, start, where(lane_numbers(GROUP) == place - start, value, load(values, start, GROUP)))


@inlined
def _drop(gone: np.uint64, last: np.uint64, work: Work) -> None:
    """Take one word out of the free ones. The last takes its place."""
    inverse, size = work.inverse, np.int64(last) + 1
    for start in range(0, size, GROUP):
        store(work.shift, start, load(inverse[gone], start, GROUP))
    _add_outer(size, -1 / inverse[gone, gone], work)
    for start in range(0, size, GROUP):
        store(inverse[gone], start, load(inverse[last], start, GROUP))
    for a in range(last):
        inverse[a, gone], inverse[a, last] = inverse[a, last], 0
    work.words[gone], work.codes[gone], work.signs[gone] = (
        work.words[last],
        work.codes[last],
        work.signs[last],
    )
    store(work.products[gone], 0, load(work.products[last], 0, NOMINEES))
    _clear(last, size, work)


@inlined
def _clear(place: np.uint64, size: int, work: Work) -> None:
    work.codes[place] = 0
    for start in range(0, size, GROUP):
        store(work.inverse[place], start, repeated(0.0, GROUP))


@inlined
def _add_outer(size: int, weight: float, work: Work) -> None:
    for start in range(0, size, GROUP):
        scaled = weight * load(work.shift, start, GROUP)
        for a in range(U(size)):
            store(work.inverse[a], start, load(work.inverse[a], start, GROUP) + work.shift[a] * scaled)


@inlined
def _add_row(word: np.uint64, weight: float, problem: Problem) -> None:
    for start in range(0, len(problem.b), SPAN):
        store(problem.b, start, load(problem.b, start, SPAN) + weight * load(problem.gram[word], start, SPAN))
