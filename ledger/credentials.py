"""Ways in: one-time links, invitations, API tokens, and the throttle on passwords."""

import secrets
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from editor.errors import InputError, Problem
from editor.hashing import sha256
from ledger import accounts, chain
from ledger.errors import NotFound, Throttled
from ledger.models import Invitation, Role, SignInAttempt, SignInLink, Token, User
from ledger.permissions import require

LINK_LIFE = timedelta(hours=1)
INVITATION_LIFE = timedelta(days=7)
THROTTLE_MINUTES = 15
TRIES_AT_A_NAME = 5
TRIES_FROM_AN_ADDRESS = 30


def _issue(model: Any, **fields: Any) -> str:
    secret = secrets.token_urlsafe(32)
    model.objects.create(secret_hash=_hashed(secret), **fields)
    return secret


def _hashed(secret: str) -> str:
    return sha256(secret.encode())


def sign_in_path(user: User) -> str:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    secret = _issue(SignInLink, user=user, expires_at=timezone.now() + LINK_LIFE)
    return reverse("sign-in-link", args=[secret])


def redeem(secret: str) -> User | None:
    links = SignInLink.objects.filter(
        secret_hash=_hashed(secret), expires_at__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two requests with one link, only one deletes its row.
    return link.user if link and SignInLink.objects.filter(pk=link.pk).delete()[0] else None


def invitation_path(by: User, role: Role) -> str:
    require(by, Role.OPERATOR, "invite a member")
    secret = _issue(
        Invitation, role=role, invited_by=by, expires_at=timezone.now() + INVITATION_LIFE
    )
    return reverse("invitation", args=[secret])


def open_invitations() -> QuerySet[Invitation]:
    """One lapses with its sender's right to invite."""
    return Invitation.objects.filter(
        expires_at__gt=timezone.now(), invited_by__is_active=True, invited_by__role=Role.OPERATOR
    )


def revoke_invitation(by: User, number: int) -> None:
    require(by, Role.OPERATOR, "revoke an invitation")
    Invitation.objects.filter(pk=number).delete()


def find_invitation(secret: str) -> Invitation:
    if invitation := open_invitations().filter(secret_hash=_hashed(secret)).first():
        return invitation
    raise NotFound("This invitation has been used or has expired. Ask an operator for another.")


def accept(secret: str, name: str, password: str) -> User:
    with chain.locked():
        invitation = find_invitation(secret)
        user = accounts.add_member(name, Role(invitation.role), invitation.invited_by, password)
        invitation.delete()
    return user


def new_token(user: User, name: str) -> str:
    if not (name := name.strip()) or len(name) > 60 or not name.isprintable():
        raise InputError(Problem("Say what the token is for, in at most 60 characters.", "name"))
    return _issue(Token, user=user, name=name)


def token_holder(secret: str) -> User | None:
    return User.objects.filter(tokens__secret_hash=_hashed(secret), is_active=True).first()


def count_attempt(name: str, address: str) -> None:
    """Before the password is checked, so that guesses sent at once are all counted."""
    SignInAttempt.objects.filter(
        time__lt=timezone.now() - timedelta(minutes=THROTTLE_MINUTES)
    ).delete()
    attempt = SignInAttempt.objects.create(username=name.lower(), address=address)
    if (
        SignInAttempt.objects.filter(username=attempt.username).count() > TRIES_AT_A_NAME
        or SignInAttempt.objects.filter(address=address).count() > TRIES_FROM_AN_ADDRESS
    ):
        attempt.delete()
        raise Throttled(f"Too many failed attempts. Try again in {THROTTLE_MINUTES} minutes.")


def forgive(user: User) -> None:
    SignInAttempt.objects.filter(username=user.username).delete()
