from ledger import builds
from ledger.management.watching import JobCommand
from ledger.models import Entry, Job, User


class Command(JobCommand):
    help = "Build and pre-test a draft."

    def start(self, user: User, entry: Entry) -> Job:
        return builds.request(user, entry).job
