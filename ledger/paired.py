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
RESAMPLES = 2000
FEWEST_TO_RESAMPLE = 10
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


def estimate(
    columns: list[Values], statistic: str, share: bool, percent: bool = False
) -> Estimate | None:
    """The statistic of one arm, or the first's less the second's. Shares are in percent.

    Each column is [task, 2]: a task's value and its weight. With `percent`, the difference is in
    percent of the second arm's statistic, and there is none if that is 0.
    """
    values = [column[:, 0] for column in columns]
    if statistic == "mean" and not percent and all((column[:, 1] == 1).all() for column in columns):
        if share and len(values) == 2:
            return paired_gain(values[0], values[1])
        if share:
            low, high = clopper_pearson(mean := float(values[0].mean()), len(values[0]))
            return Estimate(value=100 * mean, low=100 * low, high=100 * high)
        gaps = values[0] - sum(values[1:])
        found: Estimate | None = mean_over_tasks(gaps, np.ones(len(gaps)))
    else:
        found = _bootstrap(columns, statistic, 100 if share else 1, percent)
    # Tasks that all agree say nothing about the spread, and no interval is better than a point.
    return found if not found or found.low != found.high else Estimate(value=found.value)


def _bootstrap(columns: list[Values], statistic: str, scale: int, percent: bool) -> Estimate | None:
    def figure(tasks: NDArray[np.intp]) -> float:
        first, second, *_ = [
            np.median(c[tasks, 0])
            if statistic == "median"
            else c[tasks, 0] @ c[tasks, 1] / c[tasks, 1].sum()
            for c in columns
        ] + [0]
        if percent:
            return 100 * (first - second) / abs(second) if second else math.nan
        return scale * (first - second)

    count, random = len(columns[0]), np.random.RandomState(0)
    if math.isnan(value := figure(np.arange(count))):
        return None
    draws = [
        figure(random.randint(count, size=count))
        for _ in range(RESAMPLES * (count >= FEWEST_TO_RESAMPLE))
    ]
    if not draws or np.isnan(draws).any():
        return Estimate(value=value)
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value=value, low=low, high=high)
