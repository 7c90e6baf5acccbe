"""Makes a request with an Idempotency-Key happen once, however often it is sent."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from ninja import Router
from ninja.decorators import decorate_view

from editor.hashing import sha256
from ledger import chain, credentials
from ledger.models import Receipt

HEADER = "Idempotency-Key"
LIFE = timedelta(days=7)
DOCUMENTED = {
    "parameters": [
        {"name": HEADER, "in": "header", "required": False, "schema": {"type": "string"}},
    ]
}
REUSED = b'{"detail": "This Idempotency-Key was used for another request.", "problems": []}'


def _once(run: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        token = request.headers.get("Authorization", "").partition(" ")[2]
        if not (sent := request.headers.get(HEADER)) or not (
            user := credentials.token_holder(token)
        ):
            return run(request, **arguments)
        key, asked = sha256(sent.encode()), sha256(request.path.encode() + b"\n" + request.body)
        # The receipt is written with the change, and a twin request waits for both.
        with chain.locked():
            Receipt.objects.filter(created_at__lt=timezone.now() - LIFE).delete()
            if receipt := Receipt.objects.filter(user=user, key=key).first():
                same = receipt.request == asked
                body, status = (bytes(receipt.body), receipt.status) if same else (REUSED, 409)
                return HttpResponse(body, "application/json", status=status)
            response = run(request, **arguments)
            if response.status_code >= 400:
                transaction.set_rollback(True)
            else:
                Receipt.objects.create(
                    user=user,
                    key=key,
                    request=asked,
                    status=response.status_code,
                    body=response.content,
                )
        return response

    return guarded


def change(router: Router, method: str, path: str, **options: Any) -> Callable[[Any], Any]:
    """Declares an operation that takes the header."""
    declare = router.api_operation([method], path, openapi_extra=DOCUMENTED, **options)
    return lambda view: declare(decorate_view(_once)(view))
