from functools import cached_property
from json import loads
from typing import Any

from django.db import models

GENESIS = "0" * 64


class Ledger(models.Model):
    """The single row that every change locks, so changes happen one at a time."""

    prefix = models.CharField(max_length=16)
    public = models.BooleanField(default=False)
    numbered = models.PositiveIntegerField(default=0)
    """The number in the last id that was given out."""
    events = models.BigIntegerField(default=0)
    head = models.CharField(max_length=64, default=GENESIS)

    UNTRACKED = ("numbered", "events", "head")

    class Meta:
        constraints = (models.CheckConstraint(condition=models.Q(id=1), name="one_ledger"),)


class Event(models.Model):
    """One link of the hash chain. `body` is what is hashed; the other columns index it."""

    number = models.BigIntegerField(primary_key=True)
    time = models.DateTimeField()
    actor = models.CharField(max_length=40, blank=True)
    kind = models.CharField(max_length=40)
    entry = models.ForeignKey("Entry", models.PROTECT, null=True, related_name="events")
    body = models.TextField()
    hash = models.CharField(max_length=64)

    class Meta:
        ordering = ("number",)

    @cached_property
    def detail(self) -> dict[str, Any]:
        return loads(self.body)["detail"]
