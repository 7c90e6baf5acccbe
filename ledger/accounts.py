"""Members, and the one-time links that sign them in. No account starts with a password."""

import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from editor.errors import InputError, Problem, suggest
from editor.hashing import sha256
from ledger import chain
from ledger.errors import NotFound
from ledger.models import Role, SignInLink, User

FIRST_MEMBER = "operator"
LINK_LIFE = timedelta(hours=1)


def add_member(name: str, role: Role, by: User | None = None) -> User:
    user = User(username=name.strip().lower(), role=role)
    user.set_unusable_password()
    with chain.locked():
        try:
            user.full_clean()
        except ValidationError as error:
            raise InputError(Problem(" ".join(error.messages), "name")) from None
        user.save()
        chain.record("member added", by, None, name=user.username, role=role.label)
    return user


def first_operator() -> User:
    """The account that the commands act as, made if the ledger has no operator."""
    with chain.locked():
        operators = User.objects.filter(role=Role.OPERATOR, is_active=True).order_by("id")
        return operators.first() or add_member(FIRST_MEMBER, Role.OPERATOR)


def sign_in_path(user: User) -> str:
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    SignInLink.objects.create(
        user=user, secret_hash=sha256(secret.encode()), expires_at=timezone.now() + LINK_LIFE
    )
    return reverse("sign-in-link", args=[secret])


def redeem(secret: str) -> User | None:
    links = SignInLink.objects.filter(
        secret_hash=sha256(secret.encode()), expires_at__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two requests with one link, only one deletes its row.
    return link.user if link and links.delete()[0] else None


def find_member(name: str | None) -> User:
    """With no name, the first operator."""
    if not name:
        return first_operator()
    members = User.objects.filter(is_active=True)
    if user := members.filter(username=name.strip().lower()).first():
        return user
    hint = suggest(name, members.values_list("username", flat=True))
    raise NotFound(f"There is no member called '{name}'. {hint}")
