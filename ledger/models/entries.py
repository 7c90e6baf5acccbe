from django.db import models
from django.urls import reverse
from django.utils import timezone


class State(models.TextChoices):
    DRAFT = "draft"
    WAITING = "waiting"
    PARKED = "parked"
    SCREENING = "screening"
    SCREENED = "screened"


class Verdict(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    DECORATIVE = "decorative"
    INCONCLUSIVE = "inconclusive"


class Entry(models.Model):
    """A draft holds what was typed, valid or not. Filing parses it into `sealed`."""

    slug = models.CharField(max_length=40, unique=True)
    author = models.ForeignKey("User", models.PROTECT, related_name="entries")
    state = models.CharField(max_length=12, choices=State, default=State.DRAFT)
    verdict = models.CharField(max_length=12, choices=Verdict, blank=True)
    origin = models.CharField(max_length=100, null=True, unique=True)
    """Set where making the entry a second time must find the first."""

    title = models.CharField(max_length=200)
    hypothesis = models.TextField(blank=True)
    recipe = models.TextField(blank=True)
    prediction = models.TextField(blank=True)
    claims = models.JSONField(default=list)
    plan = models.JSONField(default=dict)
    revision = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)

    sealed = models.TextField(blank=True)
    """The canonical JSON whose SHA-256 is the seal."""
    seal = models.CharField(max_length=64, blank=True)
    sealed_at = models.DateTimeField(null=True)
    build = models.ForeignKey("Build", models.PROTECT, null=True, related_name="+")
    base = models.ForeignKey("Base", models.PROTECT, null=True, related_name="+")
    evaluation_set = models.ForeignKey("EvaluationSet", models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ("-id",)
        constraints = (
            models.CheckConstraint(
                condition=models.Q(state=State.DRAFT, seal="")
                | (~models.Q(state=State.DRAFT) & ~models.Q(seal="")),
                name="sealed_unless_draft",
            ),
        )

    def __str__(self) -> str:
        return self.slug

    def get_absolute_url(self) -> str:
        return reverse("entry", args=[self.slug])

    @property
    def is_draft(self) -> bool:
        return self.state == State.DRAFT


class Build(models.Model):
    """One attempt to build a draft's recipe. It stays on the record, whatever came of it."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="builds")
    number = models.PositiveIntegerField()
    job = models.OneToOneField("Job", models.PROTECT, related_name="build")
    recipe = models.TextField()
    base = models.ForeignKey("Base", models.PROTECT, related_name="+")
    dataset = models.ForeignKey("Dataset", models.PROTECT, related_name="+")
    inputs = models.CharField(max_length=64)
    """The hash of recipe, base and episodes. The build is stale once the draft's is another."""

    built_at = models.DateTimeField(null=True)
    statistics = models.CharField(max_length=64, blank=True)
    evidence = models.CharField(max_length=64, blank=True)
    arms = models.JSONField(default=dict)
    """By arm and file name: the file's hash."""
    summary = models.JSONField(default=dict)

    class Meta:
        ordering = ("number",)
        constraints = (models.UniqueConstraint("entry", "number", name="build_number"),)
