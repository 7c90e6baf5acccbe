from django.db import models
from django.utils import timezone


class Original(models.Model):
    """The Markdown file that an imported entry came from, and what was read from it."""

    entry = models.OneToOneField("Entry", models.PROTECT, related_name="original")
    file_name = models.CharField(max_length=255)
    text = models.TextField()
    reading = models.JSONField()


class SuppliedFile(models.Model):
    """A file that has the hash which an imported entry claims."""

    entry = models.ForeignKey("Entry", models.PROTECT, related_name="supplied")
    file = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint("entry", "file", name="supplied_once"),)
