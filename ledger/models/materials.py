"""What entries are made from and tested on."""

from django.db import models
from django.utils import timezone


class Base(models.Model):
    """A model that recipes may name."""

    name = models.CharField(max_length=200, unique=True)
    source = models.CharField(max_length=1000)
    revision = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name


class Upload(models.Model):
    """A named file that never changes. Uploading the name again makes its next version."""

    name = models.CharField(max_length=60)
    version = models.PositiveIntegerField()
    file = models.CharField(max_length=64)
    tasks = models.PositiveIntegerField()
    description = models.CharField(max_length=500, blank=True)
    uploaded_by = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        ordering = ("name", "-version")
        constraints = (models.UniqueConstraint("name", "version", name="%(class)s_version"),)

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Dataset(Upload):
    episodes = models.PositiveIntegerField()


class EvaluationSet(Upload):
    """Tasks, with the limits under which they are answered and scored."""

    outside = models.BooleanField()
    """Whether the tasks are run elsewhere, as an agent benchmark is."""
    metrics = models.JSONField()
    temperature = models.FloatField()
    max_tokens = models.PositiveIntegerField()
    min_tokens = models.PositiveIntegerField()


class SavedStatistics(models.Model):
    """A cache: from the hash of a capture's inputs to the file of its statistics."""

    key = models.CharField(max_length=64, primary_key=True)
    file = models.CharField(max_length=64)
