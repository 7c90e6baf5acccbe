"""Screens: starting a batch, and recording its results or its abandonment."""

from dataclasses import dataclass

from django.db.models import Q
from django.utils import timezone

from editor.adapter import WEIGHTS
from editor.recipe import BASE, EDIT
from ledger import blobs, chain, jobs, rounds
from ledger.errors import Conflict, Forbidden
from ledger.metrics import RESULTS, TaskResult
from ledger.models import ArmResult, Batch, Entry, Job, Screening, User
from ledger.permissions import may_screen
from ledger.sealed import Sealed, unseal
from ledger.transitions import move

TASK = "screen"


@dataclass(frozen=True)
class ArmRun:
    served: str
    """The hash of the weights that actually ran."""
    results: list[TaskResult]


def screened_arms(sealed: Sealed) -> list[str]:
    return [EDIT, *sealed.plan.controls]


def start(user: User, entry: Entry) -> Batch:
    with chain.locked(entry):
        if not may_screen(user, entry):
            raise Forbidden(f"Only the author of {entry} or a reviewer can screen it.")
        unseal(entry)
        batch = Batch(evaluation_set_id=entry.evaluation_set_id, job=jobs.enqueue(TASK, user))
        changes = [chain.created(batch), chain.created(Screening(batch=batch, entry=entry))]
        move("sent to a screen", user, entry, *changes, batch=batch.pk)
    return batch


def complete(job: Job, runs: dict[str, ArmRun]) -> None:
    from ledger.verdicts import judge  # SciPy is slow to import, and only a worker gets here.

    batch = job.batch
    screening = batch.screenings.get()
    entry = screening.entry
    sealed = unseal(entry)
    frozen = {arm: sealed.arms[arm][WEIGHTS] for arm in screened_arms(sealed)}
    if {arm: run.served for arm, run in runs.items()} != frozen | {BASE: sealed.base.fingerprint}:
        raise Conflict(f"The weights that ran are not the frozen copy of {entry}.")
    outcome = judge(sealed.plan, sealed.claims, {arm: run.results for arm, run in runs.items()})
    results = [
        ArmResult(
            batch=batch,
            entry=None if arm == BASE else entry,
            arm=arm,
            served=run.served,
            file=blobs.put(RESULTS.dump_json(run.results)),
        )
        for arm, run in runs.items()
    ]
    with chain.locked(entry):
        jobs.finish(job)
        changes = [
            *map(chain.created, results),
            chain.updated(batch, finished_at=timezone.now()),
            chain.updated(screening, outcome=outcome.model_dump(mode="json")),
            chain.updated(entry, verdict=outcome.verdict),
        ]
        move("screened", None, entry, *changes, batch=batch.pk, verdict=outcome.verdict)


def abandon(job: Job, error: str) -> None:
    batch = job.batch
    with chain.locked():
        jobs.fail(job, error)
        chain.record("batch abandoned", None, None, chain.updated(batch, abandoned=error))
        for screening in batch.screenings.all():
            entry = screening.entry
            carried = chain.updated(entry, round=rounds.current())
            move("returned to waiting", None, entry, carried, batch=batch.pk)
            # Its author may have filled its place in the quota meanwhile.
            rounds.park_surplus(entry.author)


def results_of(screening: Screening) -> dict[str, list[TaskResult]]:
    ours = Q(entry=None) | Q(entry=screening.entry_id)
    return {
        result.arm: RESULTS.validate_json(blobs.get(result.file, f"The results of '{result.arm}'"))
        for result in ArmResult.objects.filter(ours, batch=screening.batch_id).order_by("id")
    }
