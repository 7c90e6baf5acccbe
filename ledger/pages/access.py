"""What a view needs to know of its request."""

from django.http import HttpRequest

from ledger.models import Entry, User
from ledger.permissions import find_entry, visible


class Request(HttpRequest):
    """One that has passed the sign-in middleware."""

    user: User


def entry_for(request: HttpRequest, slug: str) -> Entry:
    return find_entry(slug, visible(request.user))
