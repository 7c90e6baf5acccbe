"""What holds for every page: sign-in, a strict content policy, and readable refusals."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django_htmx.http import HttpResponseClientRefresh

from editor.errors import InputError
from ledger.errors import Conflict, Damaged, Forbidden, NotFound

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
REFUSALS: dict[type[InputError], tuple[int, str]] = {
    InputError: (400, "That cannot be used"),
    Forbidden: (403, "Not allowed"),
    NotFound: (404, "Not found"),
    Conflict: (409, "That cannot be done now"),
    Damaged: (409, "The record is damaged"),
}


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        # A redirect would put the whole sign-in page inside a fragment.
        if request.headers.get("HX-Request"):
            return (
                HttpResponseClientRefresh() if request.method == "GET" else HttpResponse(status=403)
            )
        return super().handle_no_permission(request, view_func)


class Safeguards:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        patch_cache_control(response, private=True, no_cache=True)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, InputError):
            return None
        status, title = REFUSALS[type(error)]
        context = {"title": title, "problems": error.problems}
        return render(request, "refusal.html", context, status=status)
