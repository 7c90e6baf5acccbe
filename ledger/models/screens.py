from django.db import models
from django.utils import timezone


class Batch(models.Model):
    """Entries screened together, on one evaluation set, against one run of the base."""

    evaluation_set = models.ForeignKey("EvaluationSet", models.PROTECT, related_name="batches")
    job = models.OneToOneField("Job", models.PROTECT, related_name="batch")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    abandoned = models.TextField(blank=True)
    """Why, if it was."""


class Screening(models.Model):
    """An entry's place in a batch, and what came of it."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="screenings")
    entry = models.ForeignKey("Entry", models.PROTECT, related_name="screenings")
    outcome = models.JSONField(null=True)

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint("batch", "entry", name="once_in_a_batch"),)


class ArmResult(models.Model):
    """One arm's results on every task of a batch. The base's belongs to no entry."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="results")
    entry = models.ForeignKey("Entry", models.PROTECT, null=True, related_name="+")
    arm = models.CharField(max_length=40)
    served = models.CharField(max_length=64)
    """The hash of the weights that ran: the adapter's, or the base's fingerprint."""
    file = models.CharField(max_length=64)

    class Meta:
        constraints = (models.UniqueConstraint("batch", "entry", "arm", name="one_result_an_arm"),)
