"""What a file of results holds, whatever its format."""

from dataclasses import dataclass, field
from typing import Any

from editor.errors import InputError

SCORE = "score"


@dataclass(frozen=True)
class Row:
    """One run of one task."""

    task: str
    metrics: dict[str, float]
    """The chosen score under SCORE, and each other numeric column under its lower-case name."""
    repeat: int = 0
    """Counted from 0 within the task."""
    text: str = ""
    messages: list[Any] | None = None
    """The transcript, as OpenAI-style chat messages."""
    label: str = ""
    """What the file calls this run of the task, such as its seed."""


@dataclass(frozen=True)
class ResultFile:
    format: str
    score_column: str
    rows: list[Row]
    never_run: list[str] = field(default_factory=list)
    """Tasks that the file lists with no result."""
    duplicates: list[str] = field(default_factory=list)
    """Tasks that are listed twice with the same result, and count once."""
    partly_run: list[str] = field(default_factory=list)
    """Tasks that have a result, and also a repeat or a listing without one."""
    questions: dict[str, str] = field(default_factory=dict)
    """A hash of each task's question, where a task's id is only its position in a set."""


class WhichScore(InputError):
    """Several columns could be the score, and none has a conventional name."""

    def __init__(self, choices: list[str]) -> None:
        self.choices = choices
        super().__init__(f"Say which column is the score: {', '.join(choices)}.")
