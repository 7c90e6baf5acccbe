"""Two texts, line against line."""

from difflib import SequenceMatcher
from itertools import zip_longest


def differences(first: str, second: str) -> list[tuple[str | None, str | None, bool]]:
    """Each row's left line, right line, and whether they differ. None is no line."""
    left, right = first.splitlines(), second.splitlines()
    return [
        (one, other, tag != "equal")
        for tag, a, b, c, d in SequenceMatcher(None, left, right).get_opcodes()
        for one, other in zip_longest(left[a:b], right[c:d])
    ]
