"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the stage's name and the share of the whole job that is done."""
Tick = Callable[[float], None]
"""Takes the share of one stage that is done."""


def silent(*_: object) -> None:
    """Stands for a Progress or a Tick where nobody watches."""


def part_of(tick: Tick, start: float, stop: float) -> Tick:
    return lambda share: tick(start + share * (stop - start))


class Stages:
    """Turns each stage's own progress into that of the whole, by the stages' expected costs."""

    def __init__(self, progress: Progress, costs: dict[str, float]) -> None:
        self.progress = progress
        self.costs = costs

    def start(self, stage: str) -> Tick:
        names = list(self.costs)
        before = sum(self.costs[name] for name in names[: names.index(stage)])

        def tick(share: float) -> None:
            self.progress(stage, (before + share * self.costs[stage]) / sum(self.costs.values()))

        tick(0)
        return tick
