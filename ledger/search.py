"""Full-text search, by the database's own index: FTS5 in SQLite, and a tsvector in PostgreSQL.

A query is words and "quoted phrases", all of which must occur. It has no other syntax.
"""

import re

from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.expressions import RawSQL

from ledger.models import Entry

MAX_TERMS = 16
MAX_INDEXED = 300_000

WRITE = {
    "sqlite": "INSERT OR REPLACE INTO ledger_search (rowid, words) VALUES (%s, %s)",
    "postgresql": "INSERT INTO ledger_search VALUES (%s, to_tsvector('ledger', %s)) "
    "ON CONFLICT (entry) DO UPDATE SET words = excluded.words",
}
READ = {
    "sqlite": "SELECT rowid FROM ledger_search WHERE ledger_search MATCH %s",
    "postgresql": "SELECT entry FROM ledger_search "
    "WHERE words @@ websearch_to_tsquery('ledger', %s)",
}


def _words(text: str) -> str:
    """Both databases then split a text alike, whatever its punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text))


def index(entry: Entry) -> None:
    texts = [entry.slug, entry.title, entry.byline]
    texts += (
        [entry.original.text]
        if entry.imported
        else [entry.hypothesis, entry.prediction, entry.recipe]
    )
    texts += entry.notes.values_list("text", flat=True)
    with connection.cursor() as cursor:
        cursor.execute(WRITE[connection.vendor], [entry.pk, _words(" ".join(texts))[:MAX_INDEXED]])


def matching(entries: QuerySet[Entry], query: str) -> QuerySet[Entry]:
    terms = [words for term in re.findall(r'"[^"]*"|\S+', query) if (words := _words(term))]
    if not terms:
        return entries.none()
    quoted = " ".join(f'"{term}"' for term in terms[:MAX_TERMS])
    # Given the bare id, SQLite fetches each match's wide row. The sum keeps it on an index.
    key = F("id") + 0 if connection.vendor == "sqlite" else F("id")
    return entries.alias(key=key).filter(key__in=RawSQL(READ[connection.vendor], [quoted]))
