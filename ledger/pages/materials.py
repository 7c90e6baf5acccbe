"""The Data and Models pages."""

import io
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from django import forms
from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify

from editor.errors import InputError
from editor.jsonl import MAX_BYTES
from ledger import materials
from ledger.errors import Forbidden
from ledger.models import Base, Dataset, EvaluationSet
from ledger.models.materials import Upload
from ledger.pages.access import Request


class UploadForm(forms.Form):
    file = forms.FileField(allow_empty_file=True)
    name = forms.CharField(required=False, max_length=60, help_text="By default, the file's name.")
    description = forms.CharField(required=False, max_length=500, help_text="Where it came from.")

    def arguments(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        file = values.pop("file")
        name = values["name"] or slugify(PurePath(file.name).stem)[:60]
        return values | {"name": name, "data": file.read(MAX_BYTES + 1)}


class EvaluationSetForm(UploadForm):
    max_tokens = forms.IntegerField(label="Most tokens in an answer", initial=256)
    min_tokens = forms.IntegerField(label="Fewest tokens for a clean ending", initial=50)
    temperature = forms.FloatField(
        required=False, initial=0, help_text="0 is greedy. Above it, tasks can be repeated."
    )
    outside = forms.BooleanField(
        required=False,
        label="Run elsewhere",
        help_text="Such as an agent benchmark. Each line then needs only its task.",
    )
    columns = forms.CharField(
        required=False,
        label="Further columns",
        help_text="Of results from elsewhere, that claims may name.",
    )


class BaseForm(forms.Form):
    source = forms.CharField(
        label="Hub name or folder", max_length=1000, help_text="Such as Qwen/Qwen3-0.6B."
    )
    revision = forms.CharField(required=False, max_length=200, help_text="By default, the newest.")
    name = forms.CharField(required=False, max_length=200, help_text="What recipes will call it.")


def submit(request: HttpRequest, form: forms.Form, action: Callable[[], object]) -> bool:
    """Runs the action if the form is valid. Its refusal joins the form's own errors."""
    if not form.is_valid():
        return False
    try:
        messages.success(request, f"{action()} is ready to use.")
    except Forbidden:
        raise
    except InputError as error:
        for problem in error.problems:
            form.add_error(None, str(problem))
    return not form.errors


def data(request: Request) -> HttpResponse:
    def bound(form: type[UploadForm], prefix: str) -> UploadForm:
        data, files = (request.POST, request.FILES) if prefix in request.POST else (None, None)
        return form(data, files, prefix=prefix, label_suffix="")

    episodes, tasks, user = (
        bound(UploadForm, "episodes"),
        bound(EvaluationSetForm, "tasks"),
        request.user,
    )
    if submit(
        request, episodes, lambda: materials.add_dataset(user, **episodes.arguments())
    ) or submit(request, tasks, lambda: materials.add_evaluation_set(user, **tasks.arguments())):
        return redirect("data")
    context = {
        "datasets": Dataset.objects.all(),
        "evaluation_sets": EvaluationSet.objects.all(),
        "episodes_form": episodes,
        "tasks_form": tasks,
    }
    return render(request, "data.html", context, status=400 if request.method == "POST" else 200)


def download(request: HttpRequest, model: type[Upload], pk: int) -> FileResponse:
    return as_attachment(get_object_or_404(model, pk=pk))


def as_attachment(upload: Upload) -> FileResponse:
    file = io.BytesIO(materials.contents(upload))
    return FileResponse(file, as_attachment=True, filename=f"{upload.name}.jsonl")


def bases(request: Request) -> HttpResponse:
    form = BaseForm(request.POST or None, label_suffix="")
    if submit(request, form, lambda: materials.register_base(request.user, **form.cleaned_data)):
        return redirect("models")
    context = {"bases": Base.objects.all(), "form": form}
    return render(request, "models.html", context, status=400 if form.errors else 200)
