"""A prediction's checkable claims, and the plan by which the entry will be judged."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from editor.documents import Schema, fault
from editor.errors import suggest
from editor.recipe import CTRL, EDIT
from ledger.metrics import METRICS

MAX_CLAIMS = 20
ARM_NAMES = {"base": "the base", "edit": "the edit", "ctrl": "the control"}

Bound = Annotated[float, Field(ge=-1e9, le=1e9)] | None
Standing = Literal["confirmed", "falsified", "undecided", "not run"]


class Claim(Schema):
    arm: Literal["edit", "ctrl"]
    metric: str
    statistic: Literal["mean", "median"] = "mean"
    versus: Literal["base", "edit", "ctrl"] | None = None
    confirm_min: Bound = None
    confirm_max: Bound = None
    falsify_min: Bound = None
    falsify_max: Bound = None

    @field_validator("metric")
    @classmethod
    def _is_measured(cls, metric: str) -> str:
        if metric not in METRICS:
            raise fault(f"There is no metric called '{metric}'. {suggest(metric, METRICS)}")
        return metric

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if self.versus == self.arm:
            raise fault("An arm cannot be compared with itself.", "versus")
        if self.statistic == "median" and METRICS[self.metric].share:
            raise fault("A share has no useful median. Use the mean.", "statistic")
        if not self.confirm:
            raise fault("Give the range that confirms the claim: a least value, a most, or both.")
        for low, high in filter(None, (self.confirm, self.falsify)):
            if low > high:
                raise fault(f"A range runs from {low:g} down to {high:g}. Swap its ends.")
        if (
            self.falsify
            and self.falsify[0] <= self.confirm[1]
            and self.confirm[0] <= self.falsify[1]
        ):
            raise fault("The ranges that confirm and falsify overlap. Move them apart.")
        return self

    @property
    def confirm(self) -> tuple[float, float] | None:
        return _range(self.confirm_min, self.confirm_max)

    @property
    def falsify(self) -> tuple[float, float] | None:
        return _range(self.falsify_min, self.falsify_max)

    def standing(self, value: float | None) -> Standing:
        if value is None:
            return "not run"
        # 11 of 20 is 55.00000000000001 percent in floating point, and must count as 55.
        value = round(value, 9)
        if self.confirm and self.confirm[0] <= value <= self.confirm[1]:
            return "confirmed"
        if self.falsify and self.falsify[0] <= value <= self.falsify[1]:
            return "falsified"
        return "undecided"

    @property
    def unit(self) -> str:
        if not METRICS[self.metric].share:
            return ""
        return " points" if self.versus else "%"

    @property
    def subject(self) -> str:
        metric = METRICS[self.metric]
        measure = metric.label if metric.share else f"{self.statistic} {metric.label}"
        against = f" minus {ARM_NAMES[self.versus]}" if self.versus else ""
        return f"{measure.capitalize()}: {ARM_NAMES[self.arm]}{against}"

    @property
    def confirm_words(self) -> str:
        return self._words(self.confirm_min, self.confirm_max)

    @property
    def falsify_words(self) -> str:
        return self._words(self.falsify_min, self.falsify_max)

    def _words(self, low: float | None, high: float | None) -> str:
        style = "+.10g" if self.versus else ".10g"
        shown = [
            format(b, style).replace("-", "\N{MINUS SIGN}") for b in (low, high) if b is not None
        ]
        if not shown:
            return ""
        lead = "" if len(shown) == 2 else "at least " if high is None else "at most "
        return f"{lead}{' to '.join(shown)}{self.unit}"


def _range(low: float | None, high: float | None) -> tuple[float, float] | None:
    if low is None and high is None:
        return None
    return -math.inf if low is None else low, math.inf if high is None else high


class Plan(Schema):
    evaluation_set: str = Field(max_length=200)
    metric: str = "clean_ending"
    smallest_gain: float = Field(5, gt=0, le=100)

    @field_validator("metric")
    @classmethod
    def _can_decide(cls, metric: str) -> str:
        allowed = [name for name, known in METRICS.items() if known.can_decide]
        if metric not in allowed:
            raise fault(f"A verdict cannot rest on '{metric}'. {suggest(metric, allowed)}")
        return metric


class Commitment(Schema):
    """All that an author must have written before filing, besides the recipe."""

    hypothesis: str
    prediction: str
    claims: tuple[Claim, ...] = Field((), max_length=MAX_CLAIMS, validate_default=True)
    plan: Plan

    @field_validator("claims")
    @classmethod
    def _cover_both_arms(cls, claims: tuple[Claim, ...]) -> tuple[Claim, ...]:
        for arm in (EDIT, CTRL):
            if not any(claim.arm == arm for claim in claims):
                raise fault(f"Add a claim about {ARM_NAMES[arm]}. Both arms need one.")
        return claims
