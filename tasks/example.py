"""Takes the example entry one step further each time, from wherever it was left."""

from editor import example
from editor.errors import InputError
from ledger import accounts, builds, drafts, filing, screens
from ledger.entry_files import read_draft
from ledger.models import Entry, Job, State, Status

ORIGIN = "example:wrap-up"


def example_entry() -> Entry:
    typed = read_draft(example.ENTRY, drafts.Typed())
    return drafts.create(accounts.first_operator(), typed, ORIGIN)


def next_job(entry: Entry, last: Job | None) -> Job | None:
    """Starts the next job, or finds it running. None means that there is nothing left to do."""
    if last and last.status == Status.FAILED:
        raise InputError(f"The example's {last.task} failed. {last.error}")
    entry.refresh_from_db()
    if entry.is_draft:
        build = builds.request(entry.author, entry)
        if not build.built_at:
            return build.job
        filing.file(entry.author, entry)
    if entry.state == State.WAITING:
        screens.start(entry.author, entry)
    if entry.state == State.SCREENING:
        return Job.objects.filter(batch__screenings__entry=entry).latest("id")
    return None
