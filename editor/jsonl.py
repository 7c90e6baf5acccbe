"""Reads JSON Lines, and names the line of each fault."""

import io
import json
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from editor.errors import InputError, Problem

MAX_BYTES = 200_000_000
MAX_RECORDS = 200_000
MAX_PROBLEMS = 5

Source = bytes | str | Path
RecordT = TypeVar("RecordT")


def read_bytes(source: Source, limit: int = MAX_BYTES) -> bytes:
    if not isinstance(source, bytes):
        try:
            with open(source, "rb") as file:
                source = file.read(limit + 1)
        except OSError as error:
            raise InputError(
                f"Cannot read {error.filename or source!s}: {error.strerror}."
            ) from None
    if len(source) > limit:
        raise InputError(f"The file is larger than the limit of {limit:,} bytes.")
    return source


def read_text(source: Source, limit: int = MAX_BYTES) -> str:
    data = read_bytes(source, limit)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(Problem("This is not UTF-8 text. Save it as UTF-8.", line=line)) from None


def read_records(
    source: Source, convert: Callable[[dict[str, Any], int], RecordT]
) -> list[RecordT]:
    """Gives each line's object and number to `convert`, which may raise InputError."""
    records: list[RecordT] = []
    problems: list[Problem] = []
    text = read_text(source)
    if text[:1000].lstrip().startswith("["):
        raise InputError("This is one JSON list. Put each of its objects on a line of its own.")
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            records.append(convert(fields(_parse(line), "Each line"), number))
        except InputError as error:
            problems += [Problem(p.message, p.field, number) for p in error.problems]
        if len(problems) >= MAX_PROBLEMS:
            break
        if len(records) > MAX_RECORDS:
            raise InputError(f"The file has more than the limit of {MAX_RECORDS:,} records.")
    if problems:
        raise InputError(*problems)
    if not records:
        raise InputError("The file is empty. It needs one JSON object on each line.")
    return records


def fields(value: Any, what: str) -> dict[str, Any]:
    """An object's members by lower-case key. A null counts as absent."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be one JSON object, in braces.")
    return {key.strip().lower(): item for key, item in value.items() if item is not None}


def text_of(value: Any, field: str) -> str:
    if not isinstance(value, str):
        raise InputError(Problem("This must be text, in double quotes.", field))
    try:
        value.encode()
    except UnicodeEncodeError:
        message = "This holds half of a surrogate pair (\\ud800 to \\udfff). Remove it."
        raise InputError(Problem(message, field)) from None
    return value


def name_of(record: dict[str, Any], *keys: str) -> str:
    """The name under the first of `keys` that is present, or "". It may be a whole number."""
    for key in keys:
        if key in record:
            value = record[key]
            name = text_of(str(value) if type(value) is int else value, key).strip()
            if len(name) > 200 or not name.isprintable():
                raise InputError(Problem("Use at most 200 printable characters.", key))
            return unicodedata.normalize("NFC", name)
    return ""


def _parse(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"This is not valid JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1}). "
            "Put one whole object on each line."
        ) from None
    except (RecursionError, ValueError):
        raise InputError("This is nested too deeply, or holds too long a number.") from None
