"""From each arm's results to a verdict, by the sealed plan alone."""

import math

import numpy as np

from editor.errors import InputError
from editor.recipe import BASE, EDIT
from ledger.metrics import METRICS, TaskResult
from ledger.models import Verdict
from ledger.outcomes import ArmScore, ClaimScore, Comparison, Gain, Outcome
from ledger.paired import Values, estimate, paired_gain
from ledger.predictions import Claim
from ledger.sealed import SealedPlan


def judge(plan: SealedPlan, claims: list[Claim], results: dict[str, list[TaskResult]]) -> Outcome:
    arms = [BASE, EDIT, *plan.controls]
    excluded = set(plan.excluded)
    counted = {
        arm: sorted((r for r in results[arm] if r.task not in excluded), key=lambda r: r.task)
        for arm in arms
    }
    tasks = [result.task for result in counted[BASE]]
    for arm, rows in counted.items():
        if [result.task for result in rows] != tasks or len(set(tasks)) != plan.tasks:
            raise InputError(f"Arm '{arm}' does not have one result for each of the sealed tasks.")

    def values(arm: str, metric: str = plan.metric) -> Values:
        return np.array([result.metrics[metric] for result in counted[arm]])

    pairs = [(EDIT, BASE), *((c, BASE) for c in plan.controls), *((EDIT, c) for c in plan.controls)]
    gains = {(arm, other): paired_gain(values(arm), values(other)) for arm, other in pairs}
    verdict, reason = decide(gains, plan.controls, plan.smallest_gain)
    measured = [
        estimate(
            values(claim.arm, claim.metric),
            values(claim.versus, claim.metric) if claim.versus else None,
            claim.statistic,
            METRICS[claim.metric].share,
        )
        for claim in claims
    ]
    return Outcome(
        metric=plan.metric,
        tasks=len(tasks),
        arms=[
            ArmScore(
                arm=arm,
                hits=int(values(arm).sum()),
                metrics={
                    n: estimate(values(arm, n), None, "mean", m.share) for n, m in METRICS.items()
                },
            )
            for arm in arms
        ],
        comparisons=[Comparison(arm=a, versus=b, gain=gain) for (a, b), gain in gains.items()],
        claims=[
            ClaimScore(measured=found, standing=claim.standing(found.value))
            for claim, found in zip(claims, measured, strict=True)
        ],
        verdict=verdict,
        reason=reason,
        tasks_to_settle=_tasks_to_settle(gains, plan) if verdict == Verdict.INCONCLUSIVE else None,
    )


def decide(
    gains: dict[tuple[str, str], Gain], controls: list[str], smallest_gain: float
) -> tuple[Verdict, str]:
    def beats(arm: str, other: str) -> bool:
        return gains[arm, other].low > 0

    if gains[EDIT, BASE].high < smallest_gain:
        return Verdict.FAILED, (
            f"Even the upper bound of the gain is below the {smallest_gain:g} points worth having."
        )
    if not beats(EDIT, BASE):
        return Verdict.INCONCLUSIVE, (
            "The edit does not beat the base, but a gain worth having is not ruled out."
        )
    unbeaten = [control for control in controls if not beats(EDIT, control)]
    if not unbeaten:
        return Verdict.PASSED, "The edit beats the base and every control."
    if any(beats(control, BASE) for control in unbeaten):
        return Verdict.DECORATIVE, (
            "The edit beats the base, but so does a control that the edit does not beat."
        )
    return Verdict.INCONCLUSIVE, "The edit beats the base, but cannot be told from a control."


def _tasks_to_settle(gains: dict[tuple[str, str], Gain], plan: SealedPlan) -> int | None:
    """How many tasks would give another verdict, if the gains and their spread stayed the same."""

    def needed(pair: tuple[str, str], margin: float) -> float:
        gain = gains[pair]
        return gain.tasks * ((gain.high - gain.low) / 2 / margin) ** 2 if margin > 0 else math.inf

    def to_beat(arm: str, other: str) -> float:
        return needed((arm, other), gains[arm, other].value)

    to_fail = needed((EDIT, BASE), plan.smallest_gain - gains[EDIT, BASE].value)
    to_pass = max(to_beat(EDIT, other) for other in (BASE, *plan.controls))
    to_decorate = max(to_beat(EDIT, BASE), min(to_beat(c, BASE) for c in plan.controls))
    fewest = min(to_fail, to_pass, to_decorate)
    return max(plan.tasks + 1, math.ceil(fewest)) if math.isfinite(fewest) else None
