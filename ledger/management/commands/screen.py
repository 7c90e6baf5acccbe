from ledger import screens
from ledger.management.watching import JobCommand
from ledger.models import Entry, Job, User


class Command(JobCommand):
    help = "Screen an entry, or offer it to an outside runner."

    def start(self, user: User, entry: Entry) -> Job | None:
        batch = screens.start(user, entry)
        self.say(f"{entry} is in batch {batch.pk}.")
        return batch.job
