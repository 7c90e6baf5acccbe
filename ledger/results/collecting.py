"""Makes rows from any format's runs: the score, the metrics, repeats and duplicates."""

from collections import defaultdict
from collections.abc import Iterable

from editor.errors import InputError
from ledger.results import values
from ledger.results.columns import ANSWER_NAMES, choose_score, named
from ledger.results.rows import SCORE, ResultFile, Row
from ledger.results.runs import Run, limited
from ledger.results.values import Cell

Metrics = dict[str, float]
HAND_MADE = ("CSV", "TSV", "task map")


def collect(format: str, listed: Iterable[Run], score: str, usual_mark: str = ".") -> ResultFile:
    """`usual_mark` is the decimal mark to assume where no cell shows one, or "" for none."""
    runs = limited(listed)
    if not runs:
        raise InputError("The file lists no tasks.")
    columns = _columns(runs)
    chosen = choose_score(columns, score)
    metrics = _metrics(columns, chosen, usual_mark)
    scored, duplicates = _distinct(runs, metrics)
    if not scored:
        raise InputError(f"No task has a result: '{chosen}' is empty throughout.")
    rows = [
        Row(
            task,
            metrics[index],
            repeat,
            runs[index].text,
            runs[index].messages,
            "/".join(runs[index].repeat),
        )
        for task, repeats in scored.items()
        for repeat, index in enumerate(repeats[key] for key in sorted(repeats, key=_in_order))
    ]
    if format in HAND_MADE:
        _refuse_a_mean(runs, metrics)
    empty = dict.fromkeys(run.task for i, run in enumerate(runs) if SCORE not in metrics[i])
    return ResultFile(
        format,
        chosen,
        rows,
        never_run=[task for task in empty if task not in scored],
        duplicates=duplicates,
        partly_run=[task for task in empty if task in scored],
    )


def _refuse_a_mean(runs: list[Run], metrics: dict[int, Metrics]) -> None:
    """A fraction at either end of a column of 0s and 1s that is their mean is no task's score."""
    scores = {index: found[SCORE] for index, found in metrics.items() if SCORE in found}
    whole = [score for score in scores.values() if score in (0, 1)]
    if len(whole) < 5 or len(scores) - len(whole) > 4:
        return
    for index, score in scores.items():
        at_an_end = index == 0 or index >= len(runs) - 4
        if at_an_end and 0 < score < 1 and abs(score - sum(whole) / len(whole)) < 0.0051:
            raise runs[index].place.fault(
                f"'{runs[index].task}' looks like a summary, since it is the others' mean. "
                "Remove it, or move it to the middle if it is a task."
            )


def _columns(runs: list[Run]) -> dict[str, list[Cell]]:
    columns: dict[str, list[Cell]] = {}
    for index, run in enumerate(runs):
        for name, written in run.cells.items():
            cells = columns.setdefault(name, [])
            if not values.is_empty(written):
                cells.append(Cell(index, run.place, written, values.read(written)))
    return columns


def _metrics(columns: dict[str, list[Cell]], chosen: str, usual_mark: str) -> dict[int, Metrics]:
    left_out = {chosen, SCORE, *named(ANSWER_NAMES, columns)}
    kept = {chosen: columns[chosen]} | {
        name: cells
        for name, cells in columns.items()
        if name not in left_out and all(cell.reading for cell in cells)
    }
    marks = values.decimal_marks(cell for cells in kept.values() for cell in cells) or {usual_mark}
    metrics: dict[int, Metrics] = defaultdict(dict)
    for name, cells in kept.items():
        for run, value in values.numbers(name, cells, marks).items():
            metrics[run][SCORE if name == chosen else name] = value
    return metrics


def _distinct(
    runs: list[Run], metrics: dict[int, Metrics]
) -> tuple[dict[str, dict[tuple[str, ...], int]], list[str]]:
    """The index of each scored run by task and repeat, and the tasks that are listed twice."""
    scored: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    duplicates: dict[str, None] = {}
    for index, run in enumerate(runs):
        if SCORE not in metrics[index]:
            continue
        first = scored[run.task].setdefault(run.repeat, index)
        before, now = metrics[first][SCORE], metrics[index][SCORE]
        if before != now:
            raise run.place.fault(
                f"Task '{run.task}' is listed twice with different results: {now:.15g} here and "
                f"{before:.15g} at {runs[first].place}. Remove one, or if both are runs of the "
                "task, give them different numbers in a 'repeat' column."
            )
        if first != index:
            duplicates[run.task] = None
    return scored, [*duplicates]


def _in_order(repeat: tuple[str, ...]) -> list[tuple[int, str]]:
    """Puts 2 before 10."""
    return [(len(label), label) for label in repeat]
