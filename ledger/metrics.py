"""Metrics, and one task's result."""

from typing import Any

from pydantic import Field, TypeAdapter

from editor.evidence import Saved
from editor.recipe import Recipe


class Metric(Saved):
    name: str
    label: str
    share: bool = False
    """Whether each run scores from 0 to 1. Shares are reported in percent, and gaps in points."""
    can_decide: bool = False
    """Whether it is a share of which more is better, so that a verdict can rest on it."""


def behaviour_metrics(recipe: Recipe) -> list[Metric]:
    return [Metric(name=n, label=n, share=bool(b.spans_of)) for n, b in recipe.behaviours.items()]


class TaskResult(Saved):
    task: str
    repeat: int = 0
    text: str = ""
    metrics: dict[str, float]
    weights: dict[str, float] = Field({})
    """For a metric that is a count per something: how many of that something the run had."""
    messages: list[Any] | None = None

    @property
    def run(self) -> tuple[str, int]:
        return self.task, self.repeat


RESULTS = TypeAdapter(list[TaskResult])
