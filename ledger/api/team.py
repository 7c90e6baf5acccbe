from typing import Any

from ninja import Router
from pydantic import Field

from editor.documents import Schema
from ledger import accounts, board, credentials, listing, reviews, rounds
from ledger.api.entries import Listed, listed
from ledger.api.retries import change
from ledger.drafts import Line
from ledger.models import Ledger, Role, User
from ledger.pages.access import Request
from ledger.permissions import require
from ledger.presenters.events import links

router = Router()


class NewRound(Schema):
    number: int
    quota: int = rounds.DEFAULT_QUOTA


class Ranking(Schema):
    order: list[Line] = Field(max_length=1000)


class Invited(Schema):
    role: Line


class Membership(Invited):
    active: bool = True


class Access(Schema):
    public: bool


def _member(user: User) -> dict[str, Any]:
    return {"name": user.username, "role": user.get_role_display(), "active": user.is_active}


@router.get("/me")
def who_am_i(request: Request) -> dict[str, Any]:
    return _member(request.user)


@router.get("/ledger")
def get_ledger(request: Request) -> dict[str, Any]:
    """`head` is the hash of the last event. Keep it elsewhere, to give to `verify` later."""
    return dict(Ledger.objects.values("prefix", "public", "events", "head").get())


@change(router, "PUT", "/ledger")
def set_public_reading(request: Request, body: Access) -> dict[str, Any]:
    accounts.set_public(request.user, body.public)
    return get_ledger(request)


@router.get("/events")
def list_events(request: Request, to: int = 0) -> list[dict[str, Any]]:
    """Fifty links of the chain, backwards from number `to` or from the head."""
    return links(request.user, min(max(to, 0), 10**15))


@router.get("/board")
def get_board(request: Request, page: int = 1) -> dict[str, Any]:
    found = board.board(request.user, max(1, page))
    return {
        "round": found.round and {"number": found.round.number, "quota": found.round.quota},
        "authors": [
            {"name": card.author.username, "counts": {s: card.counts[s] for s in board.STATES}}
            | {
                state: [listing.row(line.entry) | {"next": line.next} for line in lines]
                for state, lines in (("waiting", card.waiting), ("parked", card.parked))
            }
            for card in found.cards
        ],
        "next_page": found.page + 1 if found.has_next else None,
    }


@change(router, "POST", "/rounds")
def open_round(request: Request, body: NewRound) -> dict[str, Any]:
    rounds.open_round(request.user, body.number, body.quota)
    return get_board(request)


@change(router, "PUT", "/ranking")
def rank_entries(request: Request, body: Ranking) -> dict[str, Any]:
    """Puts your entries in this order, best first, in the places that they hold between them."""
    require(request.user, Role.AUTHOR, "rank entries")
    rounds.set_ranking(request.user, body.order)
    return get_board(request)


@router.get("/inbox", response=Listed)
def get_inbox(request: Request, page: int = 1) -> Any:
    return listed(reviews.inbox(request.user), page)


@router.get("/members")
def list_members(request: Request) -> list[dict[str, Any]]:
    require(request.user, Role.OPERATOR, "list the members")
    return [_member(user) for user in User.objects.order_by("username")]


@change(router, "PUT", "/members/{name}")
def change_member(request: Request, name: str, body: Membership) -> dict[str, Any]:
    require(request.user, Role.OPERATOR, "change a member")
    member = accounts.find_member(name, active_only=False)
    accounts.change_member(request.user, member, accounts.role_named(body.role), body.active)
    return _member(member)


@router.post("/invitations")
def invite(request: Request, body: Invited) -> dict[str, str]:
    """The link is never stored, so each call makes another. Unused ones expire."""
    path = credentials.invitation_path(request.user, accounts.role_named(body.role))
    return {"link": request.build_absolute_uri(path)}


@router.get("/invitations")
def list_invitations(request: Request) -> list[dict[str, Any]]:
    require(request.user, Role.OPERATOR, "list the invitations")
    return [
        {"id": found.pk, "role": found.get_role_display(), "expires_at": found.expires_at}
        for found in credentials.open_invitations()
    ]


@router.delete("/invitations/{int:number}")
def revoke_invitation(request: Request, number: int) -> list[dict[str, Any]]:
    credentials.revoke_invitation(request.user, number)
    return list_invitations(request)
