"""Filing: checks that a draft is whole, then seals it and freezes its files."""

from dataclasses import dataclass

from django.utils import timezone

from editor.errors import InputError, Problem
from editor.hashing import sha256
from editor.prompts import seen_in
from editor.recipe import CTRL
from ledger import blobs, builds, chain, drafts, materials
from ledger.errors import Conflict
from ledger.models import Build, Entry, EvaluationSet, State, User
from ledger.sealed import FileReference, Sealed, SealedBase, SealedPlan

MIN_TASKS = 2


@dataclass(frozen=True)
class Proposal:
    """What filing the draft would seal, as it now stands."""

    sealed: Sealed
    build: Build
    evaluation_set: EvaluationSet

    @property
    def seal(self) -> str:
        return sha256(self.sealed.to_bytes())


def propose(entry: Entry) -> Proposal:
    """Raises InputError with all that is still missing."""
    problems = []
    if not (build := builds.current(entry)):
        stale = entry.builds.filter(built_at__isnull=False).exists()
        message = "The build is stale: the recipe or its episodes changed. Build again."
        problems.append(
            Problem(message if stale else "There is no finished build. Build it.", "recipe")
        )
    if entry.title == drafts.UNTITLED:
        problems.append(Problem("This is required. Add it.", "title"))
    try:
        commitment = drafts.commitment(entry)
        evaluation_set = materials.find_upload(EvaluationSet, commitment.plan.evaluation_set)
    except InputError as error:
        problems += error.problems
    if problems or not build:
        raise InputError(*problems)
    excluded = seen_in(materials.prompts_of(evaluation_set), materials.episodes_of(build.dataset))
    if (tasks := evaluation_set.tasks - len(excluded)) < MIN_TASKS:
        message = (
            f"Of the {evaluation_set.tasks} tasks in {evaluation_set}, {tasks} are not in the "
            f"episodes, and a test needs at least {MIN_TASKS}. Choose a set of new tasks."
        )
        raise InputError(Problem(message, "plan.evaluation_set"))
    identity = builds.read_evidence(build.evidence).base
    sealed = Sealed(
        id=entry.slug,
        title=entry.title,
        author=entry.author.username,
        hypothesis=entry.hypothesis,
        recipe=entry.recipe,
        prediction=entry.prediction,
        claims=list(commitment.claims),
        plan=SealedPlan(
            evaluation_set=FileReference(name=str(evaluation_set), sha256=evaluation_set.file),
            max_tokens=evaluation_set.max_tokens,
            min_tokens=evaluation_set.min_tokens,
            tasks=tasks,
            excluded=excluded,
            metric=commitment.plan.metric,
            smallest_gain=commitment.plan.smallest_gain,
            controls=[CTRL],
        ),
        base=SealedBase(name=build.base.name, **identity.model_dump(exclude={"layers", "width"})),
        episodes=FileReference(name=str(build.dataset), sha256=build.dataset.file),
        statistics=build.statistics,
        evidence=build.evidence,
        arms=build.arms,
    )
    return Proposal(sealed, build, evaluation_set)


def file(user: User, entry: Entry, expected_seal: str = "") -> None:
    """`expected_seal` is that of the proposal which the author read, if they read one."""
    drafts.require_draft(user, entry, "file")
    revision, proposal = entry.revision, propose(entry)
    if expected_seal not in ("", proposal.seal):
        raise Conflict(f"{entry} changed after you read it. Read it again before filing.")
    for arm, files in proposal.sealed.arms.items():
        blobs.get_all(files, arm)
    with chain.locked(entry):
        drafts.require_draft(user, entry, "file", revision)
        change = chain.updated(
            entry,
            state=State.WAITING,
            sealed=proposal.sealed.to_bytes().decode(),
            seal=proposal.seal,
            sealed_at=timezone.now(),
            build=proposal.build,
            base=proposal.build.base,
            evaluation_set=proposal.evaluation_set,
        )
        chain.record("filed", user, entry, change, seal=entry.seal)
