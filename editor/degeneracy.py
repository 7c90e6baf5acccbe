"""Flags generated text that has broken down."""

from collections.abc import Sequence

MIN_TOKENS = 16
MAX_PERIOD = 32


def degeneracy(ids: Sequence[int], text: str) -> str:
    """Why the text is degenerate, or "" if it is not."""
    if len(ids) < MIN_TOKENS:
        return ""
    if not any(character.isalnum() for character in text):
        return "no words"
    for period in range(1, MAX_PERIOD + 1):
        tail = ids[-max(MIN_TOKENS, 3 * period) :]
        if len(tail) >= 3 * period and tail[period:] == tail[:-period]:
            return "ends in a loop"
    runs = [tuple(ids[start : start + 4]) for start in range(len(ids) - 3)]
    return "mostly repeats itself" if len(set(runs)) < len(runs) / 2 else ""
