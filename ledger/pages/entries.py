"""The list, the evidence page, and what can be done from it."""

import io
import zipfile

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from ledger import lifecycle, screens
from ledger.dossier import Dossier
from ledger.models import Worker
from ledger.pages.access import Request, entry_for
from ledger.permissions import may_screen, owns, visible
from ledger.presenters.entry import page_context

PAGE_SIZE = 50


def entry_list(request: HttpRequest) -> HttpResponse:
    entries = visible(request.user).select_related("author", "base", "evaluation_set")
    brief = entries.defer("hypothesis", "recipe", "prediction", "claims", "plan", "sealed")
    page = Paginator(brief, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "entries.html", {"page": page})


def evidence(request: HttpRequest, slug: str) -> HttpResponse:
    entry = entry_for(request, slug)
    context = page_context(Dossier(entry)) | {
        "owner": owns(request.user, entry),
        "may_screen": may_screen(request.user, entry),
        "workers": Worker.objects.alive(),
    }
    return render(request, "entry/page.html", context)


def progress(request: HttpRequest, slug: str) -> HttpResponse:
    entry = entry_for(request, slug)
    job = Dossier(entry).open_job
    if not job or str(job.pk) != request.GET.get("job"):
        return HttpResponseClientRefresh()
    context = {"entry": entry, "job": job, "workers": Worker.objects.alive()}
    return render(request, "entry/progress.html", context)


def download(request: HttpRequest, slug: str, arm: str) -> FileResponse:
    entry = entry_for(request, slug)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as folder:
        for name, data in Dossier(entry).arm_files(arm).items():
            folder.writestr(f"{entry}-{arm}/{name}", data)
    archive.seek(0)
    return FileResponse(archive, as_attachment=True, filename=f"{entry}-{arm}.zip")


@require_POST
def park(request: Request, slug: str) -> HttpResponse:
    entry = entry_for(request, slug)
    lifecycle.park(request.user, entry, request.POST.get("reason", ""))
    messages.success(request, f"{entry} is parked. Its seal and its frozen copy are kept.")
    return redirect(entry)


@require_POST
def resubmit(request: Request, slug: str) -> HttpResponse:
    entry = entry_for(request, slug)
    lifecycle.resubmit(request.user, entry)
    messages.success(request, f"{entry} is waiting again, with the same seal.")
    return redirect(entry)


@require_POST
def screen(request: Request, slug: str) -> HttpResponse:
    entry = entry_for(request, slug)
    screens.start(request.user, entry)
    return redirect(entry)
