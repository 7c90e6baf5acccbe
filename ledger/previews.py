"""Asks the interactive worker what a recipe's classes match, and keeps the answer for a day."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from editor.evidence import Matches
from editor.hashing import digest
from ledger import chain, drafts, jobs
from ledger.models import Job, Preview, Queue, Role, Status, User
from ledger.permissions import require

TASK = "preview"
LIFE = timedelta(days=1)
RETRY_AFTER = timedelta(seconds=20)


def request(user: User, recipe: str) -> Preview:
    require(user, Role.AUTHOR, "preview a recipe")
    resolved = drafts.resolve(recipe)
    key, now = digest([resolved.inputs, list(resolved.recipe.positions)]), timezone.now()
    with chain.locked():
        ours = Job.objects.filter(task=TASK)
        ours.filter(
            preview__key=key, status=Status.FAILED, finished_at__lt=now - RETRY_AFTER
        ).delete()
        if known := Preview.objects.filter(key=key).select_related("job").first():
            return known
        ours.filter(created_at__lt=now - LIFE).delete()
        job = jobs.enqueue(TASK, user, Queue.INTERACTIVE)
        return Preview.objects.create(
            key=key, job=job, recipe=recipe, base=resolved.base, dataset=resolved.dataset
        )


@transaction.atomic
def complete(job: Job, matches: Matches) -> None:
    jobs.finish(job)
    Preview.objects.filter(job=job).update(result=matches.model_dump_json())


def matches(preview: Preview) -> Matches | None:
    return Matches.model_validate_json(preview.result) if preview.result else None
