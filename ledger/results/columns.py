"""What a column's name says about it, and which column is the score."""

import re
from collections.abc import Iterable

from editor.errors import InputError, suggest
from ledger.results.rows import WhichScore
from ledger.results.values import Cell

# The first that a file has names the task. A bare `id` comes late, as it often numbers the rows.
TASK_NAMES = (
    *("instance_id", "task_id", "task", "task_name", "problem_id", "question_id", "doc_id"),
    *("sample_id", "example_id", "item_id", "test_id", "case_id", "instance", "id"),
    *("problem", "name"),
)
REPEAT_NAMES = ("repeat", "repetition", "replicate", "epoch", "seed", "trial")
TEXT_NAMES = ("text", "response", "completion", "output", "answer")
# These hold numbers when the task is arithmetic, and still measure nothing.
ANSWER_NAMES = (*TEXT_NAMES, "prediction", "target", "gold", "expected", "reference")
SCORE_NAMES = (
    *("score", "result", "reward", "resolved", "is_resolved", "solved", "correct", "is_correct"),
    *("pass", "passed", "success", "outcome", "verdict", "grade"),
    *("acc", "acc_norm", "accuracy", "exact_match"),
)


def named(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The columns that have one of `names`, in the order of `names`. `Task ID` is `task_id`."""
    rank = {_plain(name): index for index, name in enumerate(names)}
    return sorted((c for c in columns if _plain(c) in rank), key=lambda c: rank[_plain(c)])


def choose_score(columns: dict[str, list[Cell]], asked: str) -> str:
    """`columns` holds the cells that are not empty.

    A column with some unreadable cells, or a conventional one with none that can be read, still
    counts. Otherwise one mistyped result would make another column the score without a word.
    """
    candidates = [name for name, cells in columns.items() if any(c.reading for c in cells)]
    if asked.strip():
        return _asked_for(asked.strip().lower(), [*columns], candidates)
    conventional = named(SCORE_NAMES, columns)
    if len(conventional) == 1:
        return conventional[0]
    usable = [name for name in conventional if name in candidates or not columns[name]]
    if len(usable) == 1:
        return usable[0]
    choices = [name for name in columns if name in candidates or name in conventional]
    if len(choices) > 1:
        raise WhichScore(choices)
    if not choices:
        raise InputError("No column holds numbers or truth values. Add one named 'score'.")
    return choices[0]


def _asked_for(asked: str, columns: list[str], candidates: list[str]) -> str:
    if asked in columns:
        return asked
    # One half of lm-evaluation-harness's "metric,filter" is enough where it is unique.
    matches = named([asked], columns) or [c for c in columns if asked in c.split(",")]
    if len(matches) > 1:
        raise WhichScore(matches)
    if not matches:
        raise InputError(f"No column '{asked}' can be the score. {suggest(asked, candidates)}")
    return matches[0]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())
