"""Screening prompts, read from JSON Lines. Imports no torch."""

from dataclasses import dataclass
from typing import Any

from editor.episodes import Episode, content_key
from editor.errors import InputError, Problem
from editor.jsonl import Source, name_of, read_records, text_of


@dataclass(frozen=True)
class Prompt:
    task: str
    text: str
    line: int = 0


def read_prompts(source: Source) -> list[Prompt]:
    prompts = read_records(source, _prompt)
    lines: dict[tuple[str, str], int] = {}
    for prompt in prompts:
        for field, value in (("task", prompt.task), ("prompt", content_key(prompt.text))):
            if (first := lines.setdefault((field, value), prompt.line)) != prompt.line:
                message = f"Line {first} has the same one, and a task counts once. Remove either."
                raise InputError(Problem(message, field, prompt.line))
    return prompts


def seen_in(prompts: list[Prompt], episodes: list[Episode]) -> list[str]:
    """The tasks that the episodes also hold, by name or by the text of a user's turn."""
    # A bare number is a row's number, which says nothing of another file's rows.
    names = {episode.task.casefold() for episode in episodes if not episode.task.isdecimal()}
    texts = {content_key(text) for episode in episodes for text in episode.prompts}
    return [p.task for p in prompts if p.task.casefold() in names or content_key(p.text) in texts]


def _prompt(record: dict[str, Any], line: int) -> Prompt:
    text = text_of(record.get("prompt", ""), "prompt")
    if not text.strip():
        raise InputError(Problem('Give the text to answer: {"prompt": "..."}', "prompt"))
    return Prompt(name_of(record, "task", "task_id", "id") or content_key(text)[:12], text, line)
