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
    label: str = ""
    """What the runner calls this run of the task."""
    text: str = ""
    metrics: dict[str, float]
    weights: dict[str, float] = Field({})
    """For a behaviour, whose entry in `metrics` is a count: what that count is per. It can be 0."""
    messages: list[Any] | None = None

    @property
    def run(self) -> tuple[str, int]:
        return self.task, self.repeat


RESULTS = TypeAdapter(list[TaskResult])


def without_behaviours(recipe: Recipe, row: TaskResult) -> TaskResult:
    """A behaviour comes from a transcript, and never from a column that was posted in its name."""
    metrics = {name: value for name, value in row.metrics.items() if name not in recipe.behaviours}
    return row.model_copy(update={"metrics": metrics})
