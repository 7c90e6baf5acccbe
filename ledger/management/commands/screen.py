from ledger import screens
from ledger.management.watching import JobCommand
from ledger.models import Entry, Job, User


class Command(JobCommand):
    help = "Screen a waiting entry."

    def start(self, user: User, entry: Entry) -> Job:
        return screens.start(user, entry).job
