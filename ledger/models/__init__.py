from ledger.models.entries import Build, Entry, State, Verdict
from ledger.models.events import Event, Ledger
from ledger.models.jobs import Job, Status, Worker
from ledger.models.materials import Base, Dataset, EvaluationSet, SavedStatistics
from ledger.models.people import Role, SignInLink, User
from ledger.models.screens import ArmResult, Batch, Screening

__all__ = [
    "ArmResult",
    "Base",
    "Batch",
    "Build",
    "Dataset",
    "Entry",
    "EvaluationSet",
    "Event",
    "Job",
    "Ledger",
    "Role",
    "SavedStatistics",
    "Screening",
    "SignInLink",
    "State",
    "Status",
    "User",
    "Verdict",
    "Worker",
]
