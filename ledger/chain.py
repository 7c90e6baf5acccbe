"""The append-only hash chain. Every change to the record is written together with its event."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from django.db import connection, models, transaction
from django.utils import timezone

from editor.hashing import canonical, sha256
from ledger.models import Entry, Event, Ledger, User

FORMAT = 1

Change = dict[str, Any]


@contextmanager
def locked(*records: models.Model) -> Iterator[Ledger]:
    """A transaction in which no other change runs. `records` are read afresh inside it.

    Two requests therefore cannot both pass a check and then both act on it. SQLite gets this from
    its IMMEDIATE transactions, and PostgreSQL from the row lock.
    """
    with transaction.atomic():
        ledger = Ledger.objects.select_for_update().get()
        for record in records:
            record.refresh_from_db()
        yield ledger


@contextmanager
def snapshot() -> Iterator[None]:
    """A transaction that reads the ledger as it was at one moment, and holds up no writer."""
    outermost = not connection.in_atomic_block
    connection.ensure_connection()
    mode = getattr(connection, "transaction_mode", None)
    connection.transaction_mode = None  # type: ignore[attr-defined]
    try:
        with transaction.atomic():
            if outermost and connection.vendor == "postgresql":
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    finally:
        connection.transaction_mode = mode  # type: ignore[attr-defined]


def fact(value: Any) -> Any:
    """A field's value as an event holds it. Text and JSON are hashed, so drafts stay private."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, str):
        return sha256(value.encode())[:32] if value else ""
    if isinstance(value, dict | list):
        return sha256(canonical(value))[:32]
    return value


def tracked(model: type[models.Model]) -> list[str]:
    """The columns that events vouch for."""
    skipped = getattr(model, "UNTRACKED", ())
    return [field.attname for field in model._meta.concrete_fields if field.name not in skipped]


def _facts(record: models.Model, names: Iterable[str]) -> dict[str, Any]:
    columns = (record._meta.get_field(name).attname for name in names)  # type: ignore[union-attr]
    return {column: fact(getattr(record, column)) for column in columns}


def created(record: models.Model) -> Change:
    """Saves a new record."""
    record.save(force_insert=True)
    return {
        "model": record._meta.model_name,
        "id": record.pk,
        "now": _facts(record, tracked(type(record))),
    }


def updated(record: models.Model, **values: Any) -> Change:
    """Saves these fields alone, so a later event never vouches for one that was tampered with."""
    was = _facts(record, values)
    for name, value in values.items():
        setattr(record, name, value)
    record.save(update_fields=values)
    now = _facts(record, values)
    return {"model": record._meta.model_name, "id": record.pk, "was": was, "now": now}


def record(
    kind: str, actor: User | None, entry: Entry | None, *changes: Change, **detail: Any
) -> Event:
    """Call it inside `locked`. An actor of None is the ledger itself, or one of its workers."""
    last, previous = Ledger.objects.values_list("events", "head").get()
    event = Event(
        number=last + 1,
        time=timezone.now(),
        actor=actor.username if actor else "",
        kind=kind,
        entry=entry,
    )
    body = canonical(
        {"format": FORMAT, "previous": previous, "changes": changes, "detail": detail}
        | columns(event)
    )
    event.body, event.hash = body.decode(), sha256(body)
    event.save(force_insert=True)
    Ledger.objects.update(events=event.number, head=event.hash)
    return event


def columns(event: Event) -> dict[str, Any]:
    return {
        "number": event.number,
        "time": fact(event.time),
        "actor": event.actor,
        "kind": event.kind,
        "entry": event.entry_id,
    }
