from django.db import models
from django.urls import reverse
from django.utils import timezone


class Batch(models.Model):
    """Entries screened together, on one evaluation set, against one run of the base."""

    evaluation_set = models.ForeignKey("EvaluationSet", models.PROTECT, related_name="batches")
    round = models.ForeignKey("Round", models.PROTECT, null=True, related_name="batches")
    job = models.OneToOneField("Job", models.PROTECT, null=True, related_name="batch")
    """None while its results are awaited from outside."""
    claimed_by = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    abandoned = models.TextField(blank=True)
    """Why, if it was."""

    def get_absolute_url(self) -> str:
        return reverse("batch", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return not (self.finished_at or self.abandoned)

    @property
    def status(self) -> str:
        if not self.is_open:
            return "finished" if self.finished_at else "abandoned"
        return "running" if self.job_id or self.claimed_by_id else "unclaimed"


class Screening(models.Model):
    """An entry's place in a batch, and what came of it."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="screenings")
    entry = models.ForeignKey("Entry", models.PROTECT, related_name="screenings")
    outcome = models.JSONField(null=True)
    partial = models.JSONField(null=True)
    """In an abandoned batch: the edit's gain on the tasks that had been run."""
    decides = models.BooleanField(default=False)
    """True of the entry's first complete batch."""

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint("batch", "entry", name="once_in_a_batch"),)


class ArmResult(models.Model):
    """Some of one arm's results in a batch. The base's belong to no entry."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="results")
    entry = models.ForeignKey("Entry", models.PROTECT, null=True, related_name="+")
    arm = models.CharField(max_length=40)
    served = models.CharField(max_length=64)
    """The hash of the weights that ran: the adapter's, or the base's fingerprint."""
    posted_by = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")
    column = models.CharField(max_length=200, blank=True)
    """The column of the runner's file that was taken as the score."""
    runs = models.PositiveIntegerField()
    file = models.CharField(max_length=64)
    transcripts = models.CharField(max_length=64, blank=True)
    """The same results with their transcripts, which pages have no need to read."""

    class Meta:
        ordering = ("id",)
