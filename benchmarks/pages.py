"""Times the pages over HTTP on a large ledger.

    python -m benchmarks.pages DEMO_HOME [--entries 100000]

DEMO_HOME is a ledger on which the demo has finished. It is copied, and the copy is filled with
entries like the example, in mixed states and with varied words. They are written straight to the
tables, so the copy does not verify.
"""

import argparse
import http.client
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from urllib.parse import urlsplit

import django

AUTHORS = 60
STATES = {"draft": 10, "waiting": 15, "parked": 30, "screened": 10, "closed": 30, "withdrawn": 5}
REQUESTS = 60


def fill(count: int, words: list[str]) -> None:
    from django.db import transaction

    from ledger import search
    from ledger.models import Entry, Event, Round, Screening, User

    draw = random.Random(0)
    example, screening = Entry.objects.values().get(pk=1), Screening.objects.values().get(entry=1)
    event = Event.objects.values().get(kind="filed", entry=1)
    people = [User.objects.get()]
    people += User.objects.bulk_create(User(username=f"author-{n}") for n in range(1, AUTHORS))
    Round.objects.bulk_create(Round(n, 1000, people[0].pk) for n in range(1, 21))
    for start in range(Entry.objects.count() + 1, count + 1, 2000):
        entries = []
        for number in range(start, min(start + 2000, count + 1)):
            state, author = draw.choices([*STATES], [*STATES.values()])[0], draw.choice(people)
            varied = {
                "id": number,
                "slug": f"lab-{number:04}",
                "origin": None,
                "author_id": author.pk,
                "byline": author.username,
                "state": state,
                "seal": "" if state == "draft" else example["seal"],
                "verdict": draw.choice(["passed", "failed"]) * (state in ("screened", "closed")),
                "round_id": draw.randint(1, 20),
                "rank": number,
                "title": " ".join(draw.choices(words, k=5)),
                "hypothesis": " ".join(draw.choices(words, k=60)),
            }
            entries.append(Entry(**example | varied))
        with transaction.atomic():
            Entry.objects.bulk_create(entries)
            Screening.objects.bulk_create(
                Screening(**screening | {"id": None, "entry_id": e.pk})
                for e in entries
                if e.verdict
            )
            Event.objects.bulk_create(
                Event(**event | {"number": 5 * e.pk + 100 + n, "entry_id": e.pk})
                for e in entries
                for n in range(5)
            )
            for entry in entries:
                search.index(entry)


def pages(count: int, words: list[str]) -> dict[str, Callable[[], str]]:
    from ledger.models import Entry

    draw = random.Random(1)
    filed = list(Entry.objects.filter(state="parked").values_list("slug", flat=True)[:1000])
    return {
        "list": lambda: "/",
        "list, any page": lambda: f"/?page={draw.randint(1, count // 60)}",
        "list by title": lambda: "/?sort=title&state=closed",
        "list, three filters": lambda: (
            f"/?verdict=passed&round=3&author=author-{draw.randint(1, 59)}"
        ),
        "list, no match": lambda: "/?set=none&sort=title",
        "search, a word of the text": lambda: f"/?q={draw.choice(words)}",
        "search, two words and a filter": lambda: (
            f"/?q={'+'.join(draw.sample(words, 2))}&state=parked"
        ),
        "search, a word in every entry": lambda: "/?q=answer",
        "search, that word by title": lambda: "/?q=answer&sort=title",
        "board": lambda: f"/board/?page={draw.randint(1, 5)}",
        "evidence, parked": lambda: f"/entries/{draw.choice(filed)}/",
        "evidence, screened": lambda: "/entries/lab-0001/",
    }


def measure(count: int, words: list[str]) -> None:
    from django.test import Client

    from ledger.models import User

    client = Client()
    client.force_login(User.objects.get(username="operator"))
    cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items())
    command = [sys.executable, "manage.py", "serve", "--no-worker"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        site = http.client.HTTPConnection(urlsplit(server.stdout.readline().split()[4]).netloc)
        try:
            for name, path in pages(count, words).items():
                times = []
                for _ in range(REQUESTS):
                    began = time.perf_counter()
                    site.request("GET", path(), headers={"Cookie": cookie})
                    response = site.getresponse()
                    response.read()
                    times.append(1000 * (time.perf_counter() - began))
                    assert response.status == 200, (name, response.status)
                high = statistics.quantiles(times, n=20)[-1]
                print(f"{name:<32} median {statistics.median(times):4.0f} ms   p95 {high:4.0f} ms")
        finally:
            server.terminate()


def main() -> None:
    from editor import example, read_episodes

    parser = argparse.ArgumentParser()
    parser.add_argument("home")
    parser.add_argument("--entries", type=int, default=100_000)
    options = parser.parse_args()
    said = " ".join(episode.messages[-1].content for episode in read_episodes(example.EPISODES))
    words = [word for word in said.lower().split() if word.isascii() and word.isalpha()]
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(options.home, home, dirs_exist_ok=True)
        os.environ |= {"LEDGER_HOME": home, "DJANGO_SETTINGS_MODULE": "ledger.settings"}
        os.environ["DATABASE_URL"] = ""
        django.setup()
        fill(options.entries, words)
        measure(options.entries, words)


if __name__ == "__main__":
    main()
