"""Where sentences end. Position classes and the screen's scorer share this one definition."""

import re

_CLOSERS = "\"'”’»)\\]*_`$」』"  # noqa: RUF001
_END = re.compile(rf"[.!?…।][{_CLOSERS}]{{0,4}}(?=\s|\Z)|[。！？][{_CLOSERS}]{{0,4}}")  # noqa: RUF001
_LIST_MARKER = re.compile(r"\n[ \t#*>-]*(?:step )?(?:\d{1,3}|[a-z])\Z", re.IGNORECASE)
_ABBREVIATION = re.compile(r"\b(?:[eE]\.g|[iI]\.e|vs|cf|Mrs?|Ms|Dr|Prof|St|Fig)\Z")
_LOOK_BACK = 24


def sentence_ends(text: str) -> list[int]:
    """The index of each sentence's last character. A list's "2." and "e.g." end none."""
    padded = "\n" + text
    ends = []
    for match in _END.finditer(padded):
        before = (max(0, match.start() - _LOOK_BACK), match.start())
        if match[0][0] == "." and (
            _LIST_MARKER.search(padded, *before) or _ABBREVIATION.search(padded, *before)
        ):
            continue
        ends.append(match.end() - 2)
    return ends


def ends_at_sentence_end(text: str) -> bool:
    text = text.rstrip()
    return sentence_ends(text)[-1:] == [len(text) - 1]
