"""The split by task into fit, calibration and held-out parts."""

from collections.abc import Iterable
from typing import Literal, get_args

from editor.errors import InputError, Problem

Part = Literal["fit", "calibration", "held_out"]
PARTS: tuple[Part, ...] = get_args(Part)
PART_NAMES = {"fit": "fit", "calibration": "calibration", "held_out": "held-out"}
MIN_TASKS = 6
"""The fewest that leave two tasks in every part."""


def refuse_too_few(tasks: int) -> None:
    if tasks < MIN_TASKS:
        message = (
            f"Too few episodes: they cover {tasks} of the {MIN_TASKS} tasks needed to fit, "
            "calibrate and hold out two each. Add episodes on other tasks."
        )
        raise InputError(Problem(message, "episodes"))


def split_tasks(tasks: Iterable[str]) -> dict[str, Part]:
    names = sorted(set(tasks))
    refuse_too_few(len(names))
    parts: dict[str, Part] = dict.fromkeys(names, "held_out")
    others = [name for index, name in enumerate(names) if index % 4 != 1]
    for index, name in enumerate(others):
        parts[name] = "fit" if index % 3 else "calibration"
    return parts
