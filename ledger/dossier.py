"""An entry, whole: what the evidence page, `show` and `export` all present."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from editor.adapter import Files
from editor.errors import suggest
from editor.evidence import Evidence
from editor.recipe import BASE, CTRL, EDIT, Recipe
from ledger import blobs, builds, screens
from ledger.errors import Conflict, NotFound
from ledger.metrics import METRICS, TaskResult
from ledger.models import Build, Entry, Event, Job, Screening, State
from ledger.outcomes import Outcome
from ledger.sealed import ArmHashes, Sealed, unseal
from ledger.templatetags.figures import interval, number

NO_RESULT = {
    State.DRAFT: "No result. This draft is not sealed, and has not been screened.",
    State.WAITING: "No result yet. The entry is sealed, and waiting to be screened.",
    State.PARKED: "No result. The entry was parked without a screen, and is not applied.",
    State.SCREENING: "No result yet. The entry is being screened.",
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
        return builds.current(self.entry)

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

    @property
    def open_job(self) -> Job | None:
        jobs = [build.job for build in self.builds] + [s.batch.job for s in self.screenings]
        return next((job for job in jobs if job.is_open), None)

    @property
    def sentence(self) -> str:
        if not (outcome := self.outcome):
            return NO_RESULT[State(self.entry.state)]
        gain = outcome.gain(EDIT, BASE)
        return (
            f"{METRICS[outcome.metric].label.capitalize()} went from {outcome.hits(BASE)} of "
            f"{outcome.tasks} tasks to {outcome.hits(EDIT)} with the edit, a change of "
            f"{number(gain.value, '+.0')} points (95% interval {interval(gain, '+.0')}); "
            f"the control had {outcome.hits(CTRL)}."
        )

    def arm_files(self, arm: str) -> Files:
        if arm not in self.arms:
            raise NotFound(f"{self.entry} has no arm {arm[:40]!r}. {suggest(arm, self.arms)}")
        return blobs.get_all(self.arms[arm], f"{self.entry}: {arm}")

    def as_json(self) -> dict[str, Any]:
        entry, text = self.entry, self.text
        return {
            "format": 1,
            "id": entry.slug,
            "title": text.title,
            "author": entry.author.username,
            "state": entry.state,
            "verdict": entry.verdict or None,
            "seal": entry.seal or None,
            "outcome": self.sentence,
            "revision": entry.revision,
            "created_at": _iso(entry.created_at),
            "sealed_at": _iso(entry.sealed_at),
            "hypothesis": text.hypothesis,
            "recipe": text.recipe,
            "prediction": text.prediction,
            "sealed": self.sealed and self.sealed.model_dump(mode="json"),
            "arms": self.arms if self.build else None,
            "evidence": self.evidence.model_dump(mode="json") if self.build else None,
            "builds": [
                {
                    "number": build.number,
                    "status": build.job.status,
                    "error": build.job.error or None,
                    "built_at": _iso(build.built_at),
                    "recipe": build.recipe,
                    "summary": build.summary or None,
                }
                for build in self.builds
            ],
            "batches": [
                {
                    "batch": screening.batch_id,
                    "evaluation_set": str(screening.batch.evaluation_set),
                    "finished_at": _iso(screening.batch.finished_at),
                    "abandoned": screening.batch.abandoned or None,
                    "result": screening.outcome,
                }
                for screening in self.screenings
            ],
            "answers": {arm: [r.model_dump() for r in rows] for arm, rows in self.results.items()},
            "history": [
                {"time": _iso(e.time), "actor": e.actor or None, "kind": e.kind, "hash": e.hash}
                | e.detail
                for e in self.events
            ],
        }


def _iso(time: Any) -> str | None:
    return time.isoformat(timespec="seconds") if time else None
