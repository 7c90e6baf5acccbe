"""What a screen found for one entry, as it is saved."""

import math
from statistics import NormalDist
from typing import Literal

from editor.evidence import Estimate, Saved
from ledger.metrics import Metric
from ledger.predictions import Standing

Z = NormalDist().inv_cdf(0.975)


class Gain(Estimate):
    """One arm minus another, in points."""

    low: float
    high: float
    square: float
    """The mean square of the tasks' gaps, as shares."""
    tasks: int
    won: int
    lost: int
    p: float


class Comparison(Saved):
    arm: str
    versus: str
    gain: Gain


class Measured(Estimate):
    tasks: int
    """Those on which the metric has a value."""


class ArmScore(Saved):
    arm: str
    hits: float
    """The sum over tasks of the primary metric."""
    metrics: dict[str, Measured]


class ClaimScore(Saved):
    measured: Measured | None
    standing: Standing


class Breakdown(Saved):
    """One arm's other metrics, on the tasks that it solved and on those that it failed."""

    metrics: list[Metric]
    solved: ArmScore
    failed: ArmScore
    solved_tasks: int
    failed_tasks: int

    @property
    def sides(self) -> list[ArmScore]:
        return [self.solved, self.failed]


class Outcome(Saved):
    format: Literal[1] = 1
    metric: str
    metrics: list[Metric]
    tasks: int
    repeats: int
    arms: list[ArmScore]
    comparisons: list[Comparison]
    claims: list[ClaimScore]
    overlap: list[ArmScore]
    """On the tasks that the episodes also hold, which do not count."""
    breakdown: Breakdown
    verdict: str
    reason: str
    tasks_to_settle: int | None = None

    @property
    def label(self) -> str:
        return next(metric.label for metric in self.metrics if metric.name == self.metric)

    def gain(self, arm: str, versus: str) -> Gain:
        return next(c.gain for c in self.comparisons if (c.arm, c.versus) == (arm, versus))

    def hits(self, arm: str) -> float:
        return next(score.hits for score in self.arms if score.arm == arm)


def bounds(mean: float, square: float, tasks: int) -> tuple[float, float]:
    """The interval of `paired_gain` for a share, from the gaps' mean and mean square alone."""
    centre = tasks * mean / (tasks + 2)
    reach = Z * math.sqrt(((tasks * square + 2) / (tasks + 2) - centre**2) / (tasks + 2))
    return centre - reach, centre + reach
