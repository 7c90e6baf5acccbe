"""The queue: jobs are claimed under a lease, and only the lease's holder can report on one."""

import uuid
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from ledger import broker
from ledger.models import Job, Queue, Status, User
from ledger.models.jobs import LEASE

MAX_ATTEMPTS = 3


class LeaseLost(Exception):
    """Another worker has the job now, so this one's report must change nothing."""


def enqueue(task: str, user: User, queue: Queue = Queue.BATCH) -> Job:
    job = Job.objects.create(task=task, requested_by=user, queue=queue)
    transaction.on_commit(lambda: broker.wake(queue))
    return job


def claim(worker: str, queue: str = Queue.BATCH) -> Job | None:
    """The oldest job that is queued, or whose worker has gone silent."""
    while job := Job.objects.claimable(queue).order_by("id").first():
        lease = uuid.uuid4()
        # Of two workers that saw the same job, only one update finds it still claimable.
        if (
            Job.objects.claimable(queue)
            .filter(pk=job.pk)
            .update(
                status=Status.RUNNING,
                worker=worker,
                lease=lease,
                leased_until=timezone.now() + LEASE,
                attempts=F("attempts") + 1,
                stage="Starting",
                progress=0,
                seconds_left=None,
            )
        ):
            job.refresh_from_db()
            job.lease = lease
            return job
    return None


def renew(job: Job, stage: str, progress: float, seconds_left: float | None) -> None:
    until = timezone.now() + LEASE
    _report(job, leased_until=until, stage=stage, progress=progress, seconds_left=seconds_left)


def hold(job: Job) -> None:
    """Call it in the transaction that records part of a result."""
    _report(job, leased_until=timezone.now() + LEASE)


def release(job: Job) -> None:
    """Puts a job back because its worker was told to stop, which is not the job's fault."""
    _report(job, status=Status.QUEUED, attempts=F("attempts") - 1, stage="", progress=0)


def finish(job: Job) -> None:
    """Call it in the transaction that records the result, so that both happen or neither."""
    _report(job, status=Status.DONE, progress=1, finished_at=timezone.now())


def fail(job: Job, error: str) -> None:
    _report(job, status=Status.FAILED, error=error, finished_at=timezone.now())


def _report(job: Job, **values: Any) -> None:
    if not Job.objects.filter(pk=job.pk, lease=job.lease, status=Status.RUNNING).update(**values):
        raise LeaseLost
