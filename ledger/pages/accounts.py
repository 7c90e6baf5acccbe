from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from ledger import accounts
from ledger.pages.access import Request


@login_not_required
@require_GET
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := accounts.redeem(secret):
        login(request, user)
        request.session["by_link"] = True
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used or has expired.")
        return redirect("sign-in")
    target = request.GET.get("next", "")
    local = target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None)
    return redirect(target if local else "entries")


def account(request: Request) -> HttpResponse:
    # A link is how a forgotten password is replaced, so it must not ask for the old one.
    proven = request.session.get("by_link") or not request.user.has_usable_password()
    form = (SetPasswordForm if proven else PasswordChangeForm)(request.user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("by_link", None)
        messages.success(request, "Your password is set.")
        return redirect("account")
    return render(request, "account.html", {"form": form})
