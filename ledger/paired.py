"""Statistics of one metric over tasks: one arm alone, or two arms paired by task."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr, ndtri

from editor.evidence import Estimate
from editor.intervals import clopper_pearson, mean_over_tasks
from ledger.outcomes import Gain

Values = NDArray[np.float64]
Z = float(ndtri(0.975))
RESAMPLES = 4000
FEWEST_FOR_A_MEDIAN = 10
"""With fewer tasks, the bootstrap's interval covers far less than it claims."""


def paired_gain(arm: Values, other: Values, share: bool = True) -> Gain:
    """Each task's value is the mean of its repeats. A share lies from 0 to 1, and gains points.

    The interval is Bonett and Price's: the normal one, after adding one task won outright and one
    lost. That keeps its coverage at small counts, and gives it a width when no task differed.
    For any other quantity, the two added tasks differ by the whole range of the values.
    """
    gaps = np.round(arm - other, 12)
    widest = 1 if share else float(np.ptp([*arm, *other])) or 1
    padded = np.append(gaps, [widest, -widest])
    centre, error = padded.mean(), padded.std() / math.sqrt(len(padded))
    won, lost = int((gaps > 0).sum()), int((gaps < 0).sum())
    binary = share and np.isin([*arm, *other], (0, 1)).all()
    p = 2 * (bdtr(min(won, lost), won + lost, 0.5) if binary else ndtr(-abs(centre) / error))
    scale = 100 if share else 1
    return Gain(
        value=scale * gaps.mean(),
        low=scale * max(-widest, min(gaps.mean(), centre - Z * error)),
        high=scale * min(widest, max(gaps.mean(), centre + Z * error)),
        tasks=len(gaps),
        won=won,
        lost=lost,
        p=min(1, p),
    )


def estimate(arm: Values, other: Values | None, statistic: str, share: bool) -> Estimate:
    """The statistic of an arm, less that of `other` if there is one. Shares are in percent."""
    ones = np.ones(len(arm))
    if share and other is not None:
        return paired_gain(arm, other)
    if share:
        ends = clopper_pearson(float(arm.mean()), len(arm))
        return Estimate(value=100 * arm.mean(), low=100 * ends[0], high=100 * ends[1])
    other = np.zeros_like(arm) if other is None else other
    result = mean_over_tasks(arm - other, ones) if statistic == "mean" else _median(arm, other)
    # Tasks that all agree say nothing about the spread, and no interval is better than a point.
    return result if result.low != result.high else Estimate(value=result.value)


def _median(arm: Values, other: Values) -> Estimate:
    if len(arm) < FEWEST_FOR_A_MEDIAN:
        return Estimate(value=np.median(arm) - np.median(other))
    random = np.random.RandomState(0)
    picks = (random.randint(len(arm), size=len(arm)) for _ in range(RESAMPLES))
    low, high = np.quantile(
        [np.median(arm[p]) - np.median(other[p]) for p in picks], [0.025, 0.975]
    )
    return Estimate(value=np.median(arm) - np.median(other), low=low, high=high)
