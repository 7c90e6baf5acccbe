"""The ledger's own refusals. Like any InputError, their text is fit to show as it is."""

from editor.errors import InputError


class Forbidden(InputError):
    """This person may not do this."""


class Conflict(InputError):
    """The record is not in a state that allows this."""


class NotFound(InputError):
    """There is no such record, or none that this person may see."""


class Damaged(InputError):
    """A stored file or record differs from its hash."""
