"""What a screen found for one entry, as it is saved."""

from typing import Literal

from editor.evidence import Estimate, Saved
from ledger.predictions import Standing


class Gain(Estimate):
    """One arm minus another, in points."""

    low: float
    high: float
    tasks: int
    won: int
    lost: int
    p: float


class Comparison(Saved):
    arm: str
    versus: str
    gain: Gain


class ArmScore(Saved):
    arm: str
    hits: int
    """On the primary metric."""
    metrics: dict[str, Estimate]


class ClaimScore(Saved):
    measured: Estimate
    standing: Standing


class Outcome(Saved):
    format: Literal[1] = 1
    metric: str
    tasks: int
    arms: list[ArmScore]
    comparisons: list[Comparison]
    claims: list[ClaimScore]
    verdict: str
    reason: str
    tasks_to_settle: int | None = None

    def gain(self, arm: str, versus: str) -> Gain:
        return next(c.gain for c in self.comparisons if (c.arm, c.versus) == (arm, versus))

    def hits(self, arm: str) -> int:
        return next(score.hits for score in self.arms if score.arm == arm)
