"""What holds for every page: sign-in, a strict content policy, and readable refusals."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django_htmx.http import HttpResponseClientRefresh

from editor.errors import InputError
from ledger.errors import STATUS, Damaged
from ledger.models import Ledger
from ledger.pages.drafts import posted

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# Swagger UI, the API's docs page, styles itself inline.
DOCS_POLICY = POLICY.replace(
    "style-src 'self'; img-src 'self'", "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)
TITLES = {400: "That cannot be used", 403: "Not allowed", 404: "Not found"}


def not_sent(request: HttpRequest, reason: str = "") -> HttpResponse:
    """For a form whose sign-in or CSRF token has lapsed: gives back what was typed."""
    sent = posted(request.POST)
    rows = [*sent.pop("claims"), sent.pop("plan")]
    sent["claims and plan"] = "\n".join(
        ", ".join(f"{k}: {v}" for k, v in row.items() if v) for row in rows
    )
    sent |= {name: request.POST.get(name, "") for name in ("text", "reason")}
    typed = {name: text for name, text in sent.items() if text.strip()}
    return render(request, "not_sent.html", {"typed": typed}, status=403)


class SignInRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view_func: Any, *arguments: Any) -> Any:
        stranger = getattr(view_func, "public", False) and not request.user.is_authenticated
        if stranger and Ledger.objects.get().public:
            return None
        return super().process_view(request, view_func, *arguments)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        # A redirect would put the whole sign-in page inside a fragment.
        if request.headers.get("HX-Request"):
            return (
                HttpResponseClientRefresh() if request.method == "GET" else HttpResponse(status=403)
            )
        if request.method == "POST":
            return not_sent(request)
        return super().handle_no_permission(request, view_func)


class Safeguards:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.headers["Content-Security-Policy"] = (
            DOCS_POLICY if request.path == "/api/docs" else POLICY
        )
        patch_cache_control(response, private=True, no_cache=True)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, InputError):
            return None
        status = STATUS[type(error)]
        title = (
            "The record is damaged"
            if isinstance(error, Damaged)
            else TITLES.get(status, "That cannot be done now")
        )
        context = {"title": title, "problems": error.problems}
        return render(request, "refusal.html", context, status=status)
