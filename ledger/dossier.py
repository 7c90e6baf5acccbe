"""An entry, whole: what the evidence page, `show` and `export` all present."""

from dataclasses import dataclass
from functools import cached_property

from editor.adapter import Files
from editor.errors import suggest
from editor.evidence import Evidence
from editor.recipe import BASE, CTRL, EDIT, Recipe
from ledger import blobs, builds, screens
from ledger.errors import Conflict, NotFound
from ledger.markdown_entries import Reading
from ledger.metrics import METRICS, TaskResult
from ledger.models import Build, Entry, Event, Job, Note, Review, Screening, State
from ledger.outcomes import Outcome
from ledger.sealed import ArmHashes, Sealed, unseal
from ledger.templatetags.figures import interval, number

NO_RESULT = {
    State.DRAFT: "No result. This draft is not sealed, and has not been screened.",
    State.WAITING: "No result yet. The entry is sealed, and waiting to be screened.",
    State.PARKED: "No result. The entry was parked without a screen, and is not applied.",
    State.SCREENING: "No result yet. The entry is being screened.",
    State.WITHDRAWN: "No result. The entry was withdrawn without a screen, and is not applied.",
}


@dataclass
class Dossier:
    entry: Entry

    @cached_property
    def sealed(self) -> Sealed | None:
        return unseal(self.entry) if self.entry.seal else None

    @property
    def text(self) -> Sealed | Entry:
        """Once there is a seal, the words shown are the sealed ones."""
        return self.sealed or self.entry

    @cached_property
    def build(self) -> Build | None:
        return None if self.entry.imported else builds.current(self.entry, self.builds)

    @cached_property
    def builds(self) -> list[Build]:
        return list(self.entry.builds.select_related("job"))

    @property
    def files(self) -> Sealed | Build:
        """Where the hashes of the entry's files are: once there is a seal, in the seal alone."""
        if found := self.sealed or self.build:
            return found
        raise Conflict(f"{self.entry} has no build of its present recipe. Build it first.")

    @property
    def arms(self) -> ArmHashes:
        return {arm: self.files.arms[arm] for arm in self.recipe.doses}

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.from_yaml(self.text.recipe)

    @cached_property
    def evidence(self) -> Evidence:
        return builds.read_evidence(self.files.evidence)

    @cached_property
    def screenings(self) -> list[Screening]:
        return list(self.entry.screenings.select_related("batch__job", "batch__evaluation_set"))

    @cached_property
    def deciding(self) -> Screening | None:
        """The first complete batch decides."""
        return next((s for s in self.screenings if s.outcome), None)

    @cached_property
    def outcome(self) -> Outcome | None:
        return Outcome.model_validate(self.deciding.outcome) if self.deciding else None

    @cached_property
    def results(self) -> dict[str, list[TaskResult]]:
        return screens.results_of(self.deciding) if self.deciding else {}

    @cached_property
    def events(self) -> list[Event]:
        return list(self.entry.events.all())

    @cached_property
    def notes(self) -> list[Note]:
        return list(self.entry.notes.select_related("author"))

    @cached_property
    def review(self) -> Review | None:
        return Review.objects.filter(entry=self.entry).select_related("reviewer").first()

    @cached_property
    def reading(self) -> Reading | None:
        return Reading.model_validate(self.entry.original.reading) if self.entry.imported else None

    @cached_property
    def supplied(self) -> list[str]:
        return list(self.entry.supplied.order_by("id").values_list("file", flat=True))

    @cached_property
    def parent(self) -> Entry | None:
        """A draft is nobody else's business, so lineage names filed entries only."""
        return Entry.objects.filter(pk=self.entry.parent_id or 0).exclude(state=State.DRAFT).first()

    @cached_property
    def clones(self) -> list[Entry]:
        return list(self.entry.clones.exclude(state=State.DRAFT).only("slug", "parent")[:50])

    @property
    def open_job(self) -> Job | None:
        """The job whose end this view of the entry does not yet show."""
        if self.entry.state == State.SCREENING:
            return self.screenings[-1].batch.job
        return next((build.job for build in self.builds if build.job.is_open), None)

    @property
    def sentence(self) -> str:
        if self.reading:
            if self.reading.has_result or self.reading.verdict:
                return "Recorded elsewhere. Its result is a claim that was not checked here."
            parked = (
                " It was parked, and is not applied." if self.entry.state == State.PARKED else ""
            )
            return f"No result and no verdict. Its file records no screen.{parked}"
        if not (outcome := self.outcome):
            return NO_RESULT[State(self.entry.state)]
        gain = outcome.gain(EDIT, BASE)
        # A bound that decides a verdict must not be rounded to zero.
        style = "+.0" if min(abs(gain.low), abs(gain.high)) >= 1 else "+.2"
        return (
            f"{METRICS[outcome.metric].label.capitalize()} went from {outcome.hits(BASE)} of "
            f"{outcome.tasks} tasks to {outcome.hits(EDIT)} with the edit, a change of "
            f"{number(gain.value, '+.0')} points (95% interval {interval(gain, style)}); "
            f"the control had {outcome.hits(CTRL)}."
        )

    def arm_files(self, arm: str) -> Files:
        if arm not in self.arms:
            raise NotFound(f"{self.entry} has no arm {arm[:40]!r}. {suggest(arm, self.arms)}")
        return blobs.get_all(self.arms[arm], f"{self.entry}: {arm}")
