"""The champion of each base: the base with every promoted edit. Generation 0 is the base alone."""

from django.utils import timezone

from editor.adapter import Adapter
from ledger import blobs, chain
from ledger.errors import Conflict, NotFound
from ledger.models import Entry, Generation, Role, User, Verdict
from ledger.permissions import require
from ledger.sealed import Sealed, unseal
from ledger.transitions import move, one_line, require_movable


def champion(base_name: str) -> Generation | None:
    return Generation.objects.filter(base__name=base_name, reverted_at=None).last()


def number_of(generation: Generation | None) -> int:
    return generation.number if generation else 0


def is_built_on(sealed: Sealed, generation: Generation | None) -> bool:
    """By its weights, which a promotion that is reverted and made again has too."""
    return sealed.base.champion == (generation.files if generation else {})


def find_generation(number: int) -> Generation:
    if found := Generation.objects.filter(number=min(number, 10**9)).first():
        return found
    raise NotFound(f"There is no generation {number}.")


def adapter_of(files: dict[str, str]) -> Adapter | None:
    return Adapter.from_files(blobs.get_all(files, "The champion")) if files else None


def promote(user: User, entry: Entry) -> Generation:
    require(user, Role.REVIEWER, "promote an entry")
    with chain.locked(entry):
        require_movable("promoted", entry)
        if entry.verdict != Verdict.PASSED:
            raise Conflict(f"Only a passed entry can be promoted, and {entry} is {entry.verdict}.")
        sealed, last = unseal(entry), champion(entry.base_name)
        if not is_built_on(sealed, last):
            raise Conflict(
                f"{entry} was built on generation {sealed.base.generation}, and the champion is "
                f"generation {number_of(last)}. They may hold the same neurons. Rebuild it there."
            )
        edit = Adapter.from_files(blobs.get_all(sealed.arms["edit"], f"{entry}: edit"))
        below = adapter_of(sealed.base.champion)
        assert entry.build
        generation = Generation(
            number=number_of(Generation.objects.last()) + 1,
            base=entry.build.base,
            parent=last,
            entry=entry,
            files=blobs.put_all((below.stacked(edit) if below else edit).files()),
        )
        move("promoted", user, entry, chain.created(generation), generation=generation.number)
    return generation


def revert(user: User, entry: Entry, reason: str = "") -> None:
    """Only the newest promotion can go, since each later edit was fitted on top of it."""
    require(user, Role.REVIEWER, "revert a promotion")
    with chain.locked(entry):
        require_movable("reverted", entry)
        last = champion(entry.base_name)
        assert last
        if last.entry != entry:
            raise Conflict(f"{last.entry} was built on top of {entry}. Revert that one first.")
        undone = chain.updated(last, reverted_at=timezone.now())
        move("reverted", user, entry, undone, generation=last.number, reason=one_line(reason))


def line_of(generation: Generation | None) -> list[Generation]:
    """The generations whose edits this one holds, oldest first."""
    return [*line_of(generation.parent), generation] if generation else []
