"""The list of entries and its exports, the inbox, and the chain."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from editor.errors import InputError
from ledger import listing, reviews
from ledger.models import Base, EvaluationSet, User
from ledger.pages.access import Request, public, whole
from ledger.permissions import visible
from ledger.presenters.events import links


@public
def entry_list(request: HttpRequest) -> HttpResponse:
    entries = visible(request.user)
    context: dict[str, object] = {"form": listing.Filters(request.GET, entries).form}
    try:
        found = listing.filtered(entries, request.GET)
        context["page"] = listing.page(found, whole(request.GET.get("page")) or 1)
    except InputError as error:
        context["problems"] = error.problems
    context["filtered"] = any(request.GET.values())
    if request.user.is_authenticated:
        context["suggestions"] = {
            "author": User.objects.order_by("username").values_list("username", flat=True)[:200],
            "base": Base.objects.values_list("name", flat=True)[:200],
            "set": EvaluationSet.objects.order_by("name")
            .values_list("name", flat=True)
            .distinct()[:200],
        }
    return render(request, "entries.html", context, status=400 if "problems" in context else 200)


@public
def as_file(request: HttpRequest, kind: str) -> HttpResponse:
    found = listing.filtered(visible(request.user), request.GET)
    if kind == "csv":
        response = HttpResponse(listing.as_csv(found), "text/csv; charset=utf-8")
    else:
        response = JsonResponse([*listing.rows(found)], safe=False)
    response["Content-Disposition"] = str(content_disposition_header(True, f"entries.{kind}"))
    return response


def inbox(request: Request) -> HttpResponse:
    page = listing.page(reviews.inbox(request.user), whole(request.GET.get("page")) or 1)
    return render(request, "inbox.html", {"page": page})


@public
def chain(request: HttpRequest) -> HttpResponse:
    events = links(request.user, whole(request.GET.get("to")))
    return render(request, "chain.html", {"events": events, "older": events[-1]["number"] - 1})
