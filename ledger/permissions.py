"""Who may see and do what."""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from ledger.errors import Forbidden, NotFound
from ledger.models import Entry, Note, Role, State, User

Visitor = User | AnonymousUser


def require(user: User, role: Role, action: str) -> None:
    if user.role < role:
        raise Forbidden(f"To {action} you need the role {role.label}. Ask an operator for it.")


def visible(user: Visitor) -> QuerySet[Entry]:
    """A draft is its author's alone."""
    return Entry.objects.filter(~Q(state=State.DRAFT) | Q(author_id=user.pk or 0))


def find_entry(name: str, among: QuerySet[Entry] | None = None) -> Entry:
    entries = Entry.objects.all() if among is None else among
    found = entries.select_related("author").filter(slug=name.strip().lower())
    if not name.isprintable() or (entry := found.first()) is None:
        raise NotFound(f"There is no entry {name[:40]!r}. An id looks like lab-0001.")
    return entry


def owns(user: Visitor, entry: Entry) -> bool:
    mine = entry.author_id == user.pk and not entry.imported
    return isinstance(user, User) and user.is_author and mine


def require_owner(user: User, entry: Entry, action: str) -> None:
    if not owns(user, entry):
        raise Forbidden(f"Only the author of {entry} can {action} it.")


def may_screen(user: Visitor, entry: Entry) -> bool:
    return owns(user, entry) or (isinstance(user, User) and user.is_reviewer)


def is_alone() -> bool:
    return User.objects.filter(is_active=True)[:2].count() == 1


def may_review(user: Visitor, entry: Entry) -> bool:
    return (
        isinstance(user, User) and user.is_reviewer and (entry.author_id != user.pk or is_alone())
    )


def note_kinds(user: Visitor, entry: Entry) -> list[str]:
    """What this person may add to the entry."""
    if entry.is_draft or not isinstance(user, User):
        return []
    if user.is_author and entry.author_id == user.pk:
        return [Note.Kind.NOTE, Note.Kind.CORRECTION]
    return [Note.Kind.COMMENT] if user.is_reviewer else []
