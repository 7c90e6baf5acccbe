"""What can be added to an entry after it is sealed."""

from django.db import models
from django.utils import timezone

from ledger.models.entries import Entry, Verdict


class Note(models.Model):
    class Kind(models.TextChoices):
        NOTE = "note"
        CORRECTION = "correction"
        COMMENT = "comment"

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="notes")
    author = models.ForeignKey("User", models.PROTECT, related_name="+")
    kind = models.CharField(max_length=12, choices=Kind)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("id",)


class Review(models.Model):
    entry = models.OneToOneField(Entry, models.PROTECT, related_name="review")
    reviewer = models.ForeignKey("User", models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=12, choices=Verdict)
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
