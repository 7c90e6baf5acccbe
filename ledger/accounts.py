"""Members and their roles, and whether strangers may read."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError

from editor.errors import InputError, Problem, suggest
from ledger import chain
from ledger.errors import Conflict, NotFound
from ledger.models import Invitation, Role, SignInLink, Token, User
from ledger.permissions import require

FIRST_MEMBER = "operator"


def role_named(label: str) -> Role:
    if label not in Role.labels:
        raise InputError(
            Problem(f"There is no such role. {suggest(label, map(str, Role.labels))}", "role")
        )
    return Role[label.upper()]


def add_member(name: str, role: Role, by: User | None = None, password: str | None = None) -> User:
    user = User(username=name.strip().lower(), role=role)
    user.set_password(password)
    with chain.locked():
        try:
            user.full_clean()
        except ValidationError as error:
            raise InputError(Problem(" ".join(error.messages), "name")) from None
        chain.record(
            "member added", by, None, chain.created(user), name=user.username, role=role.label
        )
    return user


def change_member(by: User, member: User, role: Role, active: bool) -> None:
    """A member who leaves is deactivated and never deleted, since the record names them."""
    with chain.locked(by, member):
        require(by, Role.OPERATOR, "change a member")
        if (member.role, member.is_active) == (role, active):
            return
        others = User.objects.filter(role=Role.OPERATOR, is_active=True).exclude(pk=member.pk)
        if not others.exists():
            raise Conflict("The ledger needs an operator. Make another member one first.")
        if not active:
            # Or they would all work again if the member came back.
            for model, owner in ((Token, "user"), (SignInLink, "user"), (Invitation, "invited_by")):
                model.objects.filter(**{owner: member}).delete()
            mine = (
                s.pk
                for s in Session.objects.all()
                if s.get_decoded().get(SESSION_KEY) == str(member.pk)
            )
            Session.objects.filter(pk__in=list(mine)).delete()
        change = chain.updated(member, role=role, is_active=active)
        chain.record(
            "member changed", by, None, change, name=member.username, role=role.label, active=active
        )


def set_public(by: User, public: bool) -> None:
    require(by, Role.OPERATOR, "open or close the ledger")
    with chain.locked() as ledger:
        if ledger.public != public:
            kind = "opened for public reading" if public else "closed to the public"
            chain.record(kind, by, None, chain.updated(ledger, public=public))


def first_operator() -> User:
    """The account that the commands act as, made if the ledger has no operator."""
    with chain.locked():
        operators = User.objects.filter(role=Role.OPERATOR, is_active=True).order_by("id")
        return operators.first() or add_member(FIRST_MEMBER, Role.OPERATOR)


def find_member(name: str | None, active_only: bool = True) -> User:
    """With no name, the first operator."""
    if not name:
        return first_operator()
    members = User.objects.filter(is_active=True) if active_only else User.objects.all()
    if name.isprintable() and (user := members.filter(username=name.strip().lower()).first()):
        return user
    hint = suggest(name, members.values_list("username", flat=True))
    raise NotFound(f"There is no member called {name[:40]!r}. {hint}")
