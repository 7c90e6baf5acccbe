"""Reads an entry that was kept as a Markdown file. What it finds is claimed, never vouched for."""

import datetime
import re
from itertools import pairwise
from pathlib import PurePath
from typing import Literal

from dateutil import parser as dates
from markdown_it import MarkdownIt

from editor.documents import read_yaml
from editor.errors import InputError, Problem
from editor.evidence import Saved

KEYS = {
    "id": "id",
    "entry": "id",
    "title": "title",
    "author": "author",
    "date": "date",
    "base": "base",
    "base model": "base",
    "model": "base",
    "state": "state",
    "status": "state",
    "verdict": "verdict",
    "evaluation set": "evaluation_set",
    "eval set": "evaluation_set",
}
SECTIONS = ("hypothesis", "recipe", "prediction", "result", "verdict", "notes")

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
HEADER_LINE = re.compile(r"[\s>|*_+-]{0,12}([A-Za-z][A-Za-z _-]{0,20}?)[*_ ]{0,4}[:|][*_]{0,3}(.*)")
ID = re.compile(r"[a-z][a-z0-9]{0,15}-\d{1,9}\b", re.IGNORECASE)
HASH = re.compile(r"\b[0-9a-f]{64}\b", re.IGNORECASE)
FILE_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,15}")
NUMBER = r"([-+]?\d{1,6}(?:\.\d{1,6})?)"
GAIN = re.compile(
    rf"predicted[ _-]gain[ _-](\d{{1,7}})[\s:=*`\[]{{1,9}}"
    rf"{NUMBER}\s{{0,4}}(?:to|\.\.|,\s|-)\s{{0,4}}{NUMBER}(?!,?\d)",
    re.IGNORECASE,
)
NOTHING = re.compile(
    r"\W*(?:(?:none|no result|not run|not screened|pending|tbd|n/a)(?: yet)?\W*)?", re.IGNORECASE
)
PARKED = re.compile(
    r"\W*parked\b(?: on| at)? ?"
    r"(\d{4}-\d\d-\d\d(?:[ T][\d:]{5,8}(?-i: ?[A-Z]{1,5}\b)?(?:[+-][\d:]{2,5})?)?)?",
    re.IGNORECASE,
)


class Section(Saved):
    kind: str
    """One of SECTIONS, or "" for any other."""
    heading: str
    text: str


class ClaimedFile(Saved):
    path: str
    sha256: str


class PredictedGain(Saved):
    low: float
    high: float
    tasks: int


class Reading(Saved):
    format: Literal[1] = 1
    id: str
    title: str
    author: str
    date: datetime.date | None
    base: str
    state: str
    verdict: str
    evaluation_set: str
    parked_at: str
    """As written: a zone's abbreviation does not say which zone it is."""
    sections: list[Section]
    files: list[ClaimedFile]
    gain: PredictedGain | None

    def text_of(self, kind: str) -> str:
        return "\n\n".join(section.text for section in self.sections if section.kind == kind)

    @property
    def has_result(self) -> bool:
        return not NOTHING.fullmatch(self.text_of("result")[:500])


def read_entry(text: str, file_name: str) -> Reading | None:
    """None for a file that is no entry, such as a README."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")
    pairs: list[tuple[str, object]] = []
    if front := FRONT_MATTER.match(text):
        pairs += _front_matter(front[1])
        text = text[front.end() :]
    title, sections = _sections(text)
    if not {section.kind for section in sections} & {"hypothesis", "recipe", "prediction"}:
        return None
    opening = sections[0].text if not sections[0].heading else ""
    pairs += [(m[1], m[2].strip(" \t|`")) for m in map(HEADER_LINE.match, opening.split("\n")) if m]
    header = dict.fromkeys(KEYS.values(), "")
    for key, value in pairs:
        name = KEYS.get(" ".join(re.split(r"[ _-]+", key.strip().lower())))
        if name and value and not header[name]:
            header[name] = " ".join(
                (", ".join(map(str, value)) if isinstance(value, list) else str(value)).split()
            )[:200]
    stem = PurePath(file_name).stem
    if named := ID.match(title):
        header["id"] = header["id"] or named[0]
        if header["id"].lower() == named[0].lower():
            title = title[named.end() :].lstrip(" :.\N{EM DASH}\N{EN DASH}\N{MIDDLE DOT}-")
    elif named := ID.match(stem):
        header["id"] = header["id"] or named[0]
    closing = [PARKED.match(s.text) for s in sections if s.kind in ("verdict", "notes")]
    parked = next(filter(None, closing), None)
    return Reading.model_validate(
        header
        | {
            "title": header["title"] or title[:200] or stem[:200],
            "date": _date(header["date"]),
            "state": header["state"] or ("parked" if parked else ""),
            "verdict": "" if NOTHING.fullmatch(header["verdict"]) else header["verdict"],
            "parked_at": (parked and parked[1]) or "",
            "sections": sections,
            "files": _files(text),
            "gain": _gain(f"{front[1] if front else ''}\n{text}"),
        }
    )


def _front_matter(text: str) -> list[tuple[str, object]]:
    """People write `title: A: B`, which is no YAML, and mean what it says."""
    try:
        return list(read_yaml(text).data.items())
    except InputError:
        return [(m[1], m[2]) for m in map(HEADER_LINE.match, text.split("\n")) if m]


def _sections(text: str) -> tuple[str, list[Section]]:
    """The title, and the text cut at the headings of the level at which its known sections are."""
    tokens, lines = MarkdownIt().disable("inline").parse(text), text.split("\n")
    headings = [
        (int(token.tag[1]), " ".join(inside.content.split()), token.map[0], token.map[1])
        for token, inside in pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    title = ""
    if len(headings) > 1 and (
        headings[0][0] < min(h[0] for h in headings[1:]) or not _kind(headings[0][1])
    ):
        _, title, start, stop = headings.pop(0)
        lines[start:stop] = [""] * (stop - start)
    level = min((depth for depth, words, *_ in headings if _kind(words)), default=0)
    cuts = [(0, "", 0, 0), *(h for h in headings if h[0] <= level), (0, "", len(lines), 0)]
    sections = [
        Section(kind=_kind(words), heading=words, text="\n".join(lines[start:stop]).strip("\n"))
        for (_, words, _, start), (_, _, stop, _) in pairwise(cuts)
    ]
    return title, [section for section in sections if section.heading or section.text.strip()]


def _kind(heading: str) -> str:
    words = re.findall(r"[a-z]+", heading.lower())[:3]
    if words[:2] == ["pre", "test"] or words[:1] == ["pretest"]:
        return ""
    return next((kind for word in words for kind in SECTIONS if word in (kind, f"{kind}s")), "")


def _date(written: str) -> datetime.date | None:
    """Read twice under opposite assumptions: a date that depends on them is not guessed."""
    if not written:
        return None
    year_first = bool(re.match(r"\d{4}", written))
    try:
        readings = {
            dates.parse(
                written, default=default, dayfirst=day_first and not year_first, ignoretz=True
            ).date()
            for default, day_first in (
                (datetime.datetime(2000, 1, 1), False),
                (datetime.datetime(2004, 3, 3), True),
            )
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1 or not re.search(r"\d{4}", written):
        raise InputError(
            Problem(f"'{written}' is not one clear date. Write it as 2026-11-13.", "date")
        )
    return readings.pop()


def _files(text: str) -> list[ClaimedFile]:
    files: dict[tuple[str, str], None] = {}
    for line in text.split("\n"):
        found = list(HASH.finditer(line))
        for index, match in enumerate(found):
            before = line[found[index - 1].end() if index else 0 : match.start()][-300:]
            after = line[match.end() :][:300] if len(found) == 1 else ""
            paths = FILE_PATH.findall(before)[-1:] or FILE_PATH.findall(after)[:1] or [""]
            files[paths[0], match[0].lower()] = None
    return [ClaimedFile(path=path, sha256=digest) for path, digest in files]


def _gain(text: str) -> PredictedGain | None:
    match = GAIN.search(re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", text).replace("\\_", "_"))
    if not match or float(match[2]) > float(match[3]):
        return None
    return PredictedGain(tasks=int(match[1]), low=float(match[2]), high=float(match[3]))
