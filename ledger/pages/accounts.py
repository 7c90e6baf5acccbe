"""Signing in, joining, and one's own account."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import login, password_validation, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from editor.errors import InputError
from ledger import credentials
from ledger.errors import Throttled
from ledger.models import User
from ledger.pages.access import Request, whole


class SignInForm(AuthenticationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, label_suffix="", **kwargs)

    def clean(self) -> dict[str, Any]:
        assert self.request
        try:
            name = self.cleaned_data.get("username", "")[:40]
            credentials.count_attempt(name, self.request.META.get("REMOTE_ADDR", ""))
        except Throttled as error:
            raise forms.ValidationError(str(error)) from None
        cleaned = super().clean()
        if self.user_cache:
            credentials.forgive(self.user_cache)
        return cleaned


class JoinForm(forms.Form):
    name = forms.CharField(max_length=40, help_text="It will stand on all that you file.")
    password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def clean_password(self) -> str:
        password = self.cleaned_data["password"]
        password_validation.validate_password(
            password, User(username=self.cleaned_data.get("name", ""))
        )
        return password


@login_not_required
@require_GET
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := credentials.redeem(secret):
        # Signing in again would expire the forms that are open in other tabs.
        if request.user != user:
            login(request, user)
        request.session["by_link"] = True
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used or has expired.")
        return redirect("sign-in")
    target = request.GET.get("next", "")
    local = target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None)
    return redirect(target if local else "entries")


@login_not_required
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation, form = credentials.find_invitation(secret), JoinForm(request.POST or None)
    if form.is_valid():
        try:
            login(request, credentials.accept(secret, **form.cleaned_data))
            return redirect("entries")
        except InputError as error:
            form.add_error("name", error.problems[0].message)
    return render(request, "people/join.html", {"form": form, "invitation": invitation})


def account(request: Request, token: str = "") -> HttpResponse:
    # A link is how a forgotten password is replaced, so it must not ask for the old one.
    proven = request.session.get("by_link") or not request.user.has_usable_password()
    data = None if token else request.POST or None
    form = (SetPasswordForm if proven else PasswordChangeForm)(request.user, data)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("by_link", None)
        messages.success(request, "Your password is set.")
        return redirect("account")
    return render(request, "people/account.html", {"form": form, "token": token})


@require_POST
def tokens(request: Request) -> HttpResponse:
    if "revoke" in request.POST:
        request.user.tokens.filter(pk=whole(request.POST["revoke"])).delete()
        return redirect("account")
    return account(request, credentials.new_token(request.user, request.POST.get("name", "")))
