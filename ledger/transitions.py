"""The moves that a filed entry can make. None changes its seal or its frozen copy."""

from typing import Any

from ledger import chain
from ledger.errors import Conflict
from ledger.models import Entry, State, User

TRANSITIONS = {
    "parked": ((State.WAITING,), State.PARKED),
    "resubmitted": ((State.PARKED,), State.WAITING),
    "withdrawn": ((State.WAITING, State.PARKED), State.WITHDRAWN),
    "sent to a screen": ((State.WAITING,), State.SCREENING),
    "returned to waiting": ((State.SCREENING,), State.WAITING),
    "screened": ((State.SCREENING,), State.SCREENED),
    "reviewed": ((State.SCREENED,), State.CLOSED),
    "promoted": ((State.CLOSED,), State.PROMOTED),
    "reverted": ((State.PROMOTED,), State.CLOSED),
}


def one_line(reason: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in reason).split())[:500]


def require_movable(kind: str, entry: Entry) -> None:
    sources = TRANSITIONS[kind][0]
    if entry.imported:
        raise Conflict(f"{entry} was recorded elsewhere and has no seal. Clone it to test it here.")
    if entry.state not in sources:
        raise Conflict(
            f"{entry} is in the state {entry.state}, and only a {' or '.join(sources)} entry "
            f"can be {kind}."
        )


def move(
    kind: str, actor: User | None, entry: Entry, *changes: chain.Change, **detail: Any
) -> None:
    """Call it inside `chain.locked(entry)`, so that a transition cannot be made twice."""
    require_movable(kind, entry)
    moved = chain.updated(entry, state=TRANSITIONS[kind][1])
    chain.record(kind, actor, entry, *changes, moved, **detail)
