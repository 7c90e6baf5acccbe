"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from editor.errors import InputError
from editor.jsonl import MAX_BYTES
from ledger.results import records
from ledger.results.collecting import collect
from ledger.results.columns import TASK_NAMES, named
from ledger.results.rows import ResultFile
from ledger.results.runs import Place, Placed, limited

HEADER_WITHIN = 30
MAX_COLUMNS = 1000
SUMMARIES = (
    *("total", "totals", "grand total", "sum", "mean", "average", "avg", "overall"),
    *("summe", "gesamt", "mittelwert", "moyenne", "promedio"),
)

# The default of 128 kB is less than a long answer.
csv.field_size_limit(MAX_BYTES)


def read(text: str, score: str) -> ResultFile:
    if not text.strip():
        raise InputError("The file is empty.")
    line, delimiter, header = _header(text)
    table = limited(_records(text, delimiter, line, header))
    for row in table[-4:]:
        _refuse_summary(*row, column=named(TASK_NAMES, header)[0])
    # Only a comma between cells rules out a locale in which 1.234 is over a thousand.
    usual_mark = "." if delimiter == "," else ""
    return collect("TSV" if delimiter == "\t" else "CSV", records.runs(table), score, usual_mark)


def _rows(text: str, delimiter: str, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The rows below line `after` that are not empty, each with the line on which it starts."""
    lines = islice(io.StringIO(text, newline=None), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = after + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = after + reader.line_num + 1
    except csv.Error:
        raise Place(line).fault(
            "A quoted cell does not end where it should. Close its quotes, "
            'and write each quote inside it twice ("").'
        ) from None


def _header(text: str) -> tuple[int, str, list[str]]:
    """The first line that some delimiter splits into a task column and at least one more."""
    for number, line in enumerate(islice(io.StringIO(text, newline=None), HEADER_WITHIN), 1):
        splits = {d: _names(line, d) for d in ",;\t"}
        fits = [d for d, row in splits.items() if len({*row} - {""}) > 1 and named(TASK_NAMES, row)]
        if not fits or line.startswith("# "):
            continue
        delimiter = max(fits, key=lambda d: len(splits[d]))
        header = splits[delimiter]
        if len(header) > MAX_COLUMNS:
            raise Place(number).fault(f"There are more than the limit of {MAX_COLUMNS:,} columns.")
        if twice := [name for name, count in Counter(header).items() if name and count > 1]:
            raise Place(number).fault(f"Two columns are named '{twice[0]}'. Rename one.")
        return number, delimiter, header
    raise InputError(
        "This is not JSON, and it has no header such as 'task,score' with commas, semicolons "
        f"or tabs between the names. {records.NO_TASK_COLUMN}"
    )


def _names(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in row]


def _records(text: str, delimiter: str, after: int, header: list[str]) -> Iterator[Placed]:
    for line, row in _rows(text, delimiter, after):
        # Files that were joined end to end repeat their header.
        if [cell.strip().lower() for cell in row] == header:
            continue
        if len(row) == 1:
            raise Place(line).fault(
                f"'{row[0][:40]}' is alone on its line. Remove it, or put {delimiter!r} after it "
                "if it is a task that was never run."
            )
        # An unnamed first column is the index that data frames write.
        for index, cell in enumerate(row[1:], 1):
            if cell.strip() and (index >= len(header) or not header[index]):
                raise Place(line).fault(
                    f"'{cell[:40]}' is in column {index + 1}, which has no name. Name the "
                    f"column, or put quotes around any cell that holds {delimiter!r}."
                )
        cells = dict.fromkeys(header, "") | dict(zip(header, row, strict=False))
        cells.pop("", None)
        yield Place(line), cells


def _refuse_summary(place: Place, record: dict[str, str], column: str) -> None:
    if named(SUMMARIES, [record[column].strip(" :")]):
        raise place.fault(
            f"'{record[column]}' looks like a summary of the rows above it. "
            "Remove the row, or move it up if it is a task."
        )
