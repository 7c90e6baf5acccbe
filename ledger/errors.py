"""The ledger's own refusals. Like any InputError, their text is fit to show as it is."""

from editor.errors import InputError
from ledger.results.rows import WhichScore


class Forbidden(InputError):
    """This person may not do this."""


class Conflict(InputError):
    """The record is not in a state that allows this."""


class QuotaFull(Conflict):
    """The author must say which entry to park."""


class Throttled(InputError):
    """Too many attempts."""


class NotFound(InputError):
    """There is no such record, or none that this person may see."""


class Damaged(InputError):
    """A stored file or record differs from its hash."""


STATUS: dict[type[InputError], int] = {
    InputError: 400,
    WhichScore: 400,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    QuotaFull: 409,
    Damaged: 409,
    Throttled: 429,
}
"""The HTTP status of each."""
