"""The full-text index that ledger/search.py reads and writes."""

from typing import Any

from django.db import migrations

SCHEMA = {
    "sqlite": [
        "CREATE VIRTUAL TABLE ledger_search USING fts5(words, tokenize = 'porter unicode61')"
    ],
    "postgresql": [
        # The stock English configuration drops words such as "not" and "before".
        "CREATE TEXT SEARCH DICTIONARY ledger_stems (TEMPLATE = snowball, LANGUAGE = english)",
        "CREATE TEXT SEARCH CONFIGURATION ledger (COPY = simple)",
        "ALTER TEXT SEARCH CONFIGURATION ledger ALTER MAPPING FOR asciiword, word WITH ledger_stems",
        "CREATE TABLE ledger_search (entry bigint PRIMARY KEY, words tsvector NOT NULL)",
        "CREATE INDEX ledger_search_words ON ledger_search USING gin (words)",
    ],
}


def create(_: Any, editor: Any) -> None:
    for statement in SCHEMA[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0001_initial")]
    operations = [migrations.RunPython(create)]
