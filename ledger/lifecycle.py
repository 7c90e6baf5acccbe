"""Moves a filed entry between states. Its seal and its frozen copy never change."""

from typing import Any

from ledger import chain
from ledger.errors import Conflict
from ledger.models import Entry, State, User
from ledger.permissions import require_owner

TRANSITIONS = {
    "parked": ((State.WAITING,), State.PARKED),
    "resubmitted": ((State.PARKED,), State.WAITING),
    "sent to a screen": ((State.WAITING,), State.SCREENING),
    "returned to waiting": ((State.SCREENING,), State.WAITING),
    "screened": ((State.SCREENING,), State.SCREENED),
}


def move(
    kind: str, actor: User | None, entry: Entry, *changes: chain.Change, **detail: Any
) -> None:
    """Call it inside `chain.locked(entry)`, so that a transition cannot be made twice."""
    sources, target = TRANSITIONS[kind]
    if entry.state not in sources:
        allowed = " or ".join(sources)
        raise Conflict(
            f"{entry} is in the state {entry.state}, and only a {allowed} entry can be {kind}."
        )
    chain.record(kind, actor, entry, chain.updated(entry, state=target), *changes, **detail)


def park(user: User, entry: Entry, reason: str = "") -> None:
    with chain.locked(entry):
        require_owner(user, entry, "park")
        move("parked", user, entry, reason=" ".join(reason.split())[:500])


def resubmit(user: User, entry: Entry) -> None:
    with chain.locked(entry):
        require_owner(user, entry, "resubmit")
        move("resubmitted", user, entry)
