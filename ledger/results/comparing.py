"""Pairs two files of results by task."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from editor.errors import InputError
from ledger.outcomes import Gain
from ledger.paired import paired_gain
from ledger.results.columns import named
from ledger.results.rows import SCORE, ResultFile
from ledger.results.task_maps import is_unnamed


@dataclass(frozen=True)
class Side:
    format: str
    score_column: str
    mean: float
    """Over the paired tasks. A share is in percent."""
    unmatched: list[str]
    """Tasks with a result in this file and none in the other."""
    never_run: list[str]
    partly_run: list[str]
    duplicates: list[str]


@dataclass(frozen=True)
class Pairing:
    gain: Gain
    share: bool
    base: Side
    edit: Side
    warnings: list[str]

    @property
    def unit(self) -> str:
        return "percentage points" if self.share else "score units"


def compare(base: ResultFile, edit: ResultFile) -> Pairing:
    """The edit's gain over the base, on the tasks for which both have a result."""
    _check_columns(base, edit)
    before, after = task_means(base), task_means(edit)
    tasks = sorted(before.keys() & after.keys())
    if not tasks:
        raise InputError(
            f"No task has a result in both files. The base has ids such as '{min(before)}', and "
            f"the edit such as '{min(after)}'. Use results on the same tasks, with the same ids."
        )
    _check_questions(base, edit, tasks)
    share = _is_share(base) and _is_share(edit)
    warnings = []
    if _is_share(base) != _is_share(edit):
        warnings.append(
            "One file's scores all lie from 0 to 1 and the other's do not. "
            "Check that both use the same scale."
        )

    def side(file: ResultFile, own: dict[str, float], other: dict[str, float]) -> Side:
        return Side(
            format=file.format,
            score_column=file.score_column,
            mean=(100 if share else 1) * fmean(own[task] for task in tasks),
            unmatched=sorted(own.keys() - other.keys()),
            never_run=sorted(file.never_run),
            partly_run=sorted(file.partly_run),
            duplicates=sorted(file.duplicates),
        )

    gain = paired_gain(
        np.array([after[task] for task in tasks]), np.array([before[task] for task in tasks]), share
    )
    return Pairing(gain, share, side(base, before, after), side(edit, after, before), warnings)


def task_means(file: ResultFile) -> dict[str, float]:
    scores = defaultdict(list)
    for row in file.rows:
        scores[row.task].append(row.metrics[SCORE])
    return {task: fmean(repeats) for task, repeats in scores.items()}


def _is_share(file: ResultFile) -> bool:
    return all(0 <= row.metrics[SCORE] <= 1 for row in file.rows)


def _check_columns(base: ResultFile, edit: ResultFile) -> None:
    if is_unnamed(base) or is_unnamed(edit) or named([base.score_column], [edit.score_column]):
        return
    raise InputError(
        f"The base is scored by '{base.score_column}' and the edit by '{edit.score_column}'. "
        "Name a column that both have with --score, or rename one if they mean the same."
    )


def _check_questions(base: ResultFile, edit: ResultFile, tasks: list[str]) -> None:
    for task in tasks:
        if len({file.questions[task] for file in (base, edit) if task in file.questions}) > 1:
            raise InputError(
                f"Task '{task}' is a different question in each file, as its doc_hash shows. "
                "Use two runs of the same evaluation set."
            )
