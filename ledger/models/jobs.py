from datetime import timedelta

from django.db import models
from django.utils import timezone

LEASE = timedelta(seconds=30)


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class JobQuerySet(models.QuerySet["Job"]):
    def claimable(self) -> "JobQuerySet":
        lapsed = models.Q(status=Status.RUNNING, leased_until__lt=timezone.now())
        return self.filter(models.Q(status=Status.QUEUED) | lapsed)


class Job(models.Model):
    """The truth about a piece of work. A Celery message only wakes a worker to look here."""

    task = models.CharField(max_length=40)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    requested_by = models.ForeignKey("User", models.PROTECT, related_name="+")
    attempts = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=200, blank=True)
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    stage = models.CharField(max_length=200, blank=True)
    progress = models.FloatField(default=0)
    seconds_left = models.FloatField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    @property
    def is_open(self) -> bool:
        return self.status in (Status.QUEUED, Status.RUNNING)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(seen_at__gt=timezone.now() - LEASE)


class Worker(models.Model):
    name = models.CharField(max_length=200, primary_key=True)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()
