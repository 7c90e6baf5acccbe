"""What an author can do with a filed entry."""

from ledger import chain, rounds
from ledger.errors import Conflict
from ledger.models import Entry, User
from ledger.permissions import require_owner
from ledger.transitions import move, one_line, require_movable


def park(user: User, entry: Entry, reason: str = "") -> None:
    with chain.locked(entry):
        require_owner(user, entry, "park")
        rounds.park(user, entry, one_line(reason))


def resubmit(user: User, entry: Entry, park: str = "") -> None:
    """`park` names the entry to park if the quota is full."""
    with chain.locked(entry):
        require_owner(user, entry, "resubmit")
        require_movable("resubmitted", entry)
        if rounds.must_sit_out(entry, now := rounds.current()):
            raise Conflict(f"{entry} was parked in {now}, and can be resubmitted in a later round.")
        rounds.make_room(user, entry, park)
        move("resubmitted", user, entry, chain.updated(entry, round=now))


def withdraw(user: User, entry: Entry, reason: str = "") -> None:
    with chain.locked(entry):
        require_owner(user, entry, "withdraw")
        move("withdrawn", user, entry, reason=one_line(reason))
