"""The operator's pages: members, invitations, public reading, and importing."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from editor.jsonl import MAX_BYTES
from ledger import accounts, credentials, imports
from ledger.models import Role, User
from ledger.pages.access import Request, entry_for, whole
from ledger.permissions import require


def people(request: Request) -> HttpResponse:
    user, sent, link = request.user, request.POST, ""
    require(user, Role.OPERATOR, "manage the members")
    if "invite" in sent:
        path = credentials.invitation_path(user, accounts.role_named(sent.get("role", "")))
        link = request.build_absolute_uri(path)
    elif "revoke" in sent:
        credentials.revoke_invitation(user, whole(sent.get("revoke")))
    elif "member" in sent:
        member = accounts.find_member(sent.get("member"), active_only=False)
        accounts.change_member(
            user, member, accounts.role_named(sent.get("role", "")), "active" in sent
        )
        messages.success(request, f"{member} is saved.")
    elif "public" in sent:
        accounts.set_public(user, sent["public"] == "yes")
    if sent and not link:
        return redirect("people" if user.is_operator else "entries")
    context = {
        "members": User.objects.order_by("username"),
        "invitations": credentials.open_invitations(),
        "roles": Role.labels,
        "link": link,
    }
    return render(request, "people/members.html", context)


def import_entries(request: Request) -> HttpResponse:
    files = request.FILES.getlist("files")
    named = ((file.name or "", file.read(imports.MAX_BYTES + 1)) for file in files)
    return render(request, "import.html", {"outcomes": imports.import_files(request.user, named)})


@require_POST
def supply(request: Request, slug: str) -> HttpResponse:
    entry = entry_for(request, slug)
    require(request.user, Role.OPERATOR, "supply a file")
    for file in request.FILES.getlist("files"):
        imports.supply(request.user, entry, file.read(MAX_BYTES + 1))
    return redirect(entry)
