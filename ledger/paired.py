"""Statistics of one metric over tasks: one arm alone, or two arms paired by task."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr, stdtrit

from editor.evidence import Estimate
from editor.intervals import clopper_pearson
from ledger.outcomes import Gain, Z

Values = NDArray[np.float64]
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
        square=np.square(gaps).mean(),
        tasks=len(gaps),
        won=won,
        lost=lost,
        p=min(1, p),
    )


def estimate(
    columns: list[Values], statistic: str, share: bool, percent: bool = False
) -> Estimate | None:
    """The statistic of one arm, or the first's less the second's. Shares are in percent.

    Each column is [task, 2]: a task's count, and what it is per. With `percent`, the difference
    is in percent of the second arm's statistic. A figure that is not finite is None.
    """
    if statistic == "mean" and share and not percent and all((c[:, 1] == 1).all() for c in columns):
        if len(columns) == 2:
            return paired_gain(columns[0][:, 0], columns[1][:, 0])
        low, high = clopper_pearson(mean := float(columns[0][:, 0].mean()), len(columns[0]))
        return Estimate(value=100 * mean, low=100 * low, high=100 * high)
    with np.errstate(all="ignore"):
        value, low, high = (_median if statistic == "median" else _pooled_mean)(columns, percent)
    scale = 100 if share or percent else 1
    if not math.isfinite(value):
        return None
    # Tasks that all agree say nothing about the spread, and no interval is better than a point.
    if not math.isfinite(low + high) or math.isclose(low, high, abs_tol=1e-12):
        return Estimate(value=scale * value)
    if share and not percent:
        low, high = max(low, 1 - len(columns)), min(high, 1)
    return Estimate(value=scale * value, low=scale * low, high=scale * high)


def _contrast(figures: list[Any], percent: bool) -> Any:
    first, second, *_ = *figures, 0
    return (
        np.where(first == second, 0, (first - second) / np.abs(second))
        if percent
        else first - second
    )


def _pooled_mean(columns: list[Values], percent: bool) -> tuple[float, float, float]:
    """With Student's interval by leaving out each task in turn; for a ratio, on the log scale."""
    count = len(columns[0])
    whole = [column[:, 0].sum() / column[:, 1].sum() for column in columns]
    without = [np.divide(*(column.sum(0) - column).T) for column in columns]
    value, factor = (
        float(_contrast(whole, percent)),
        stdtrit(count - 1, 0.975) * math.sqrt(count - 1),
    )
    if percent and (np.array(without) > 0).all():
        spread = np.exp(factor * np.log(without[0] / without[1]).std())
        return value, (1 + value) / spread - 1, (1 + value) * spread - 1
    reach = factor * _contrast(without, percent).std()
    return value, value - reach, value + reach


def _median(columns: list[Values], percent: bool) -> tuple[float, float, float]:
    values = [column[:, 0] / column[:, 1] for column in columns]
    count, random = len(values[0]), np.random.RandomState(0)

    def figure(tasks: NDArray[np.intp]) -> float:
        return float(_contrast([np.median(side[tasks]) for side in values], percent))

    if count < FEWEST_TO_RESAMPLE:
        return figure(np.arange(count)), math.nan, math.nan
    draws = [figure(random.randint(count, size=count)) for _ in range(RESAMPLES)]
    low, high = np.quantile(draws, [0.025, 0.975])
    return figure(np.arange(count)), low, high
