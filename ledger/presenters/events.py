"""The chain, as one person may see it."""

from typing import Any

from ledger.listing import PAGE_SIZE
from ledger.models import Event, State
from ledger.permissions import Visitor


def links(viewer: Visitor, last: int) -> list[dict[str, Any]]:
    """Backwards from number `last`, or from the head if it is 0.

    Of another's draft, and to a stranger of all that is not an entry, only the hash is shown.
    """
    events = Event.objects.filter(number__lte=last) if last else Event.objects.all()
    shown = ("number", "hash", "time", "actor", "kind", "entry__slug")
    rows = events.order_by("-number").values_list(*shown, "entry__state", "entry__author")
    found = []
    for number, digest, time, actor, kind, slug, state, author in rows[:PAGE_SIZE]:
        found.append({"number": number, "hash": digest})
        if (state != State.DRAFT or author == viewer.pk) and (slug or viewer.is_authenticated):
            found[-1] |= {"time": time, "actor": actor or None, "kind": kind, "entry": slug}
    return found
