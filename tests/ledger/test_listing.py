import csv
import io

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ledger import drafts, lifecycle, listing, reviews, rounds
from tests import cast


@pytest.fixture
def stocked(author, outsider, reviewer, like):
    cast.waiting(author, like, title="Stop sooner", hypothesis="It keeps rambling, in café talk.")
    rounds.open_round(reviewer, 1)
    (other,) = cast.waiting(outsider, like, title="Commit earlier", hypothesis="It only reads.")
    lifecycle.park(outsider, other)
    reviews.add_note(reviewer, other, "Try a placebo.")
    drafts.create(outsider, cast.typed(title="Secret rambling"))


def titles(client, query):
    return [row["title"] for row in client.get(f"/entries.json?{query}").json()]


def test_search_and_filters(stocked, signed_in):
    stop, commit = "Stop sooner", "Commit earlier"
    expected = {
        "": [commit, stop],
        "sort=oldest": [stop, commit],
        "q=RAMBLE": [stop],
        "q=café": [stop],
        "q=placebo": [commit],
        "q=lab-0003": [commit],
        'q="only reads"': [commit],
        'q="reads only"': [],
        "q=stop earlier": [commit],
        "q=\"' OR * NEAR( -x:": [],
        "q=!!!": [],
        "state=parked": [commit],
        "verdict=passed": [],
        "author=author&base=tiny": [stop],
        "set=tiny&round=1": [commit, stop],
        "set=tiny@2": [],
        "set=tin": [],
    }
    assert {query: titles(signed_in, query) for query in expected} == expected


def test_an_edit_changes_what_is_found(signed_in, author):
    entry = drafts.create(author, cast.typed(title="Moss"))
    drafts.save(author, entry, cast.typed(title="Fern"), None)
    assert (titles(signed_in, "q=moss"), titles(signed_in, "q=fern")) == ([], ["Fern"])


def test_a_filter_that_is_not_understood_gives_no_list(signed_in):
    for path in ("/?state=sleeping", "/entries.csv?round=x", "/?q=%00", "/?status=parked"):
        assert signed_in.get(path).status_code == 400


def test_pages_cover_the_list_once(signed_in, author, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    made = [drafts.create(author, cast.typed(title=str(n))).slug for n in range(5)]
    pages = [signed_in.get(f"/?sort=oldest&page={n}").context["page"] for n in (1, 2, 3)]
    assert [entry.slug for page in pages for entry in page.entries] == made
    assert [(page.total, page.has_next) for page in pages] == [(5, True), (5, True), (5, False)]


def test_a_formula_stays_text_in_a_spreadsheet(signed_in, author):
    typed = ["=1+1", "+1", "-1", "@x", 'a;"b",c']
    for title in typed:
        drafts.create(author, cast.typed(title=title))
    rows = csv.DictReader(
        io.StringIO(signed_in.get("/entries.csv?sort=oldest").content.decode("utf-8-sig"))
    )
    assert [row["title"] for row in rows] == [f"'{title}" for title in typed[:4]] + typed[4:]


def test_the_number_of_queries_does_not_grow(signed_in, author, outsider, reviewer, like):
    (entry,) = cast.waiting(author, like)

    def counts():
        found = []
        for path in ("/", "/?q=stop", "/board/", "/chain/", entry.get_absolute_url()):
            with CaptureQueriesContext(connection) as queries:
                assert signed_in.get(path).status_code == 200
            found.append(len(queries))
        return found

    few = counts()
    for person in (author, outsider, reviewer):
        lifecycle.park(person, cast.waiting(person, like, 3)[0])
        reviews.add_note(reviewer, entry, f"For {person}")
    assert counts() == few
