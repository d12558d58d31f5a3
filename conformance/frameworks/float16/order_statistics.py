"""A test of random draws that gives each one an interval, so that it is judged like any other output.

Of n independent draws, the r-th smallest lies below the p-quantile only if at least r of them do, which
has a probability of at most exp(−n·KL(r/n ‖ p)) (Chernoff). Setting that to an equal share of the
false-alarm rate gives a band for each rank. The bands are narrow in the tails too, unlike Kolmogorov's.
"""

import math
from collections.abc import Callable

import numpy as np

from conformance.arrays import Array, Floats

FALSE_ALARM_RATE = 1e-9  # of one case, for ideal draws
_QUARTERS = 4
_NEWTON_STEPS = 8

# From tail probabilities, the values that far from the lower end and from the upper end.
Quantiles = Callable[[Floats], tuple[Floats, Floats]]


def bands(sample: Floats, median: float, quantiles: Quantiles) -> tuple[Floats, Floats]:
    """For each draw, the limits that it comes closest to breaking, or breaks by most."""
    groups = _groups(sample, median)
    lower, upper = np.zeros(sample.size), np.zeros(sample.size)
    strain = np.full(sample.size, -np.inf)
    for group in groups:
        ranked = group[np.argsort(sample[group], kind="stable")]
        low, high = quantiles(_lowest_probabilities(ranked.size, FALSE_ALARM_RATE / len(groups)))
        high = high[::-1]
        beyond = np.nan_to_num(np.maximum(low - sample[ranked], sample[ranked] - high), nan=np.inf)
        worse = beyond > strain[ranked]
        chosen = ranked[worse]
        lower[chosen], upper[chosen], strain[chosen] = low[worse], high[worse], beyond[worse]
    return lower, upper


def _groups(sample: Floats, median: float) -> list[Array]:
    """Subsets that follow the distribution too, if the draws are independent."""
    everything = np.arange(sample.size)
    groups = [everything, *np.array_split(everything, _QUARTERS)]
    # Neighbours, and a buffer whose second half repeats its first. No draw both chooses and is chosen.
    for lag in (1, 2, max(sample.size // 2, 1)):
        followers = everything[everything // lag % 2 == 1]
        follows_low = sample[followers - lag] < median
        groups += [followers[follows_low], followers[~follows_low]]
    return [group for group in groups if group.size]


def _lowest_probabilities(count: int, rate: float) -> Floats:
    """For each rank, the p at which KL(rank/count ‖ p) has the value that `rate` allows."""
    allowed = math.log(2 * count / rate) / count
    share = np.arange(1, count + 1) / count
    rest = 1 - share
    entropy = share * np.log(share) + rest * np.log(np.where(rest > 0, rest, 1))
    # KL is convex in log p, so from this start below the root every step stays on the safe side.
    log_p = np.log(share) - allowed / share - 1
    for _ in range(_NEWTON_STEPS):
        p = np.exp(log_p)
        divergence = entropy - share * log_p - rest * np.log1p(-p)
        log_p += (divergence - allowed) * (1 - p) / (share - p)
    return np.exp(log_p)
