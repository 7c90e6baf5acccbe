"""Requests sent at the same moment, each on a connection of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client

from editor.errors import InputError
from ledger import credentials, drafts, filing, jobs, lifecycle, rounds
from ledger.models import Entry, Role, User
from ledger.verification import verify_ledger
from tests import cast

pytestmark = pytest.mark.django_db(transaction=True)


def at_once(action, arguments):
    """Gives what each call returned, leaving out those that were refused."""
    start = threading.Barrier(len(arguments))

    def run(argument):
        try:
            connection.ensure_connection()
            start.wait()
            return [action(argument)]
        except InputError:
            return []
        finally:
            connection.close()

    with ThreadPoolExecutor(len(arguments)) as pool:
        done = [result for results in pool.map(run, arguments) for result in results]
    assert verify_ledger().problems == []
    return done


def copies(entry, count=8):
    return [Entry.objects.get(pk=entry.pk) for _ in range(count)]


def test_filings_and_resubmissions_never_exceed_the_quota(author, reviewer, like):
    parked = cast.waiting(author, like, 4)
    for entry in parked:
        lifecycle.park(author, entry)
    rounds.open_round(reviewer, 1)
    entries = parked + [cast.ready(author, like) for _ in range(4)]
    done = at_once(
        lambda e: (filing.file if e.is_draft else lifecycle.resubmit)(author, e), entries
    )
    assert len(done) == Entry.objects.filter(state="waiting").count() == 2


def test_a_transition_is_made_once(author, like):
    entry = cast.ready(author, like)
    for action in (filing.file, lifecycle.park, lifecycle.resubmit, lifecycle.withdraw):
        assert len(at_once(lambda copy, action=action: action(author, copy), copies(entry))) == 1
    assert [e.kind for e in entry.events.all()][3:] == [
        "filed",
        "parked",
        "resubmitted",
        "withdrawn",
    ]


def test_one_of_several_tabs_saves(author):
    tabs = copies(drafts.create(author, cast.typed()))
    assert (
        len(at_once(lambda tab: drafts.save(author, tab, cast.typed(title=str(id(tab))), 1), tabs))
        == 1
    )


def test_one_worker_gets_a_job(author):
    jobs.enqueue("build", author)
    assert sum(job is not None for job in at_once(jobs.claim, list("abcdef"))) == 1


def test_an_invitation_admits_one(operator):
    secret = credentials.invitation_path(operator, Role.AUTHOR).split("/")[2]
    at_once(lambda name: credentials.accept(secret, name, "moss and fern"), list("abcdef"))
    assert User.objects.count() == 2


def test_twin_requests_with_one_key_get_one_answer(author):
    headers = {
        "Authorization": f"Bearer {credentials.new_token(author, 'test')}",
        "Idempotency-Key": "k",
    }

    def post(_):
        return (
            Client()
            .post("/api/entries", {"title": "One"}, "application/json", headers=headers)
            .content
        )

    assert len(set(at_once(post, range(6)))) == Entry.objects.count() == 1
