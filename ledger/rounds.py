"""Rounds: each author's quota of waiting entries, and the ranking that decides which stay."""

from django.db.models import Max, QuerySet

from editor.errors import InputError, Problem
from ledger import chain
from ledger.errors import Conflict, QuotaFull
from ledger.models import Entry, Role, Round, State, User
from ledger.permissions import require
from ledger.transitions import move

DEFAULT_QUOTA = 2
MAX_QUOTA = 1000


def current() -> Round | None:
    return Round.objects.last()


def ranked(author: User, *states: State) -> QuerySet[Entry]:
    """The author's waiting and parked entries, or those in `states`, best first."""
    among = states or (State.WAITING, State.PARKED)
    return Entry.objects.filter(imported=False, state__in=among, author=author).order_by(
        "rank", "id"
    )


def last_rank(author: User) -> int:
    return (
        ranked(author, State.WAITING, State.PARKED, State.SCREENING).aggregate(last=Max("rank"))[
            "last"
        ]
        or 0
    )


def set_ranking(user: User, slugs: list[str]) -> None:
    """Puts these entries in this order, in the places that they hold between them."""
    with chain.locked():
        entries = {entry.slug: entry for entry in ranked(user).filter(slug__in=slugs)}
        if strangers := [slug for slug in slugs if slug not in entries]:
            raise Conflict(f"{strangers[0][:40]!r} is not a waiting or parked entry of yours.")
        if len(entries) < len(slugs):
            raise InputError("An entry is named twice in the ranking.")
        places = [entry.rank for entry in entries.values()]
        changes = [
            chain.updated(entries[slug], rank=place)
            for slug, place in zip(slugs, places, strict=True)
            if entries[slug].rank != place
        ]
        if changes:
            chain.record("ranked", user, None, *changes, order=slugs)


def open_round(user: User, number: int, quota: int = DEFAULT_QUOTA) -> Round:
    """The caller names the round, so that asking twice opens one."""
    require(user, Role.REVIEWER, "open a round")
    if not 1 <= quota <= MAX_QUOTA:
        raise InputError(Problem(f"This must be from 1 to {MAX_QUOTA:,}.", "quota"))
    with chain.locked():
        last = current()
        if last and (last.number, last.quota) == (number, quota):
            return last
        if number != (following := last.number + 1 if last else 1):
            raise Conflict(f"The next round is number {following}, not {number}.")
        opened = Round(number=number, quota=quota, opened_by=user)
        chain.record("round opened", user, None, chain.created(opened), round=number, quota=quota)
        waiting = Entry.objects.filter(imported=False, state=State.WAITING)
        for author in User.objects.filter(pk__in=waiting.values("author")).order_by("id"):
            park_surplus(author)
        for entry in waiting.order_by("id"):
            chain.record(
                "carried over", None, entry, chain.updated(entry, round=opened), round=number
            )
    return opened


def park(actor: User | None, entry: Entry, reason: str) -> None:
    move("parked", actor, entry, chain.updated(entry, round=current()), reason=reason)


def park_surplus(author: User) -> None:
    if now := current():
        surplus = ranked(author, State.WAITING)[now.quota :]
        for place, entry in enumerate(surplus, now.quota + 1):
            park(
                None, entry, f"Its author ranked it {place}, and {now} has a quota of {now.quota}."
            )


def in_the_way(author: User) -> list[Entry]:
    """The author's waiting entries if they fill the quota, and otherwise none."""
    if not (now := current()):
        return []
    waiting = list(ranked(author, State.WAITING))
    return waiting if len(waiting) >= now.quota else []


def make_room(user: User, entry: Entry, choice: str) -> bool:
    """Parks the chosen entry if the quota is full. True if the choice is the newcomer itself."""
    if not (waiting := {other.slug: other for other in in_the_way(user)}):
        return False
    choice = choice.strip().lower()
    if choice == entry.slug and entry.is_draft:
        return True
    if choice not in waiting:
        choices = [*waiting, entry.slug] if entry.is_draft else [*waiting]
        raise QuotaFull(
            f"Your quota of {len(waiting)} in {current()} is full. "
            f"Say which entry to park: {', '.join(choices)}."
        )
    park(user, waiting[choice], f"To make room for {entry} in the quota of {current()}.")
    return False


def park_for_quota(user: User, entry: Entry) -> None:
    park(user, entry, f"Filed when its author's quota in {current()} was full.")


def must_sit_out(entry: Entry, now: Round | None) -> bool:
    """An entry comes back only in a later round than the one in which it was parked."""
    return now is not None and entry.round_id == now.number
