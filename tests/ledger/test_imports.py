import json

import pytest
from django.core.management import CommandError, call_command

from editor.errors import InputError
from editor.hashing import sha256
from ledger import drafts, imports, lifecycle, rounds, screens
from ledger.errors import Conflict, Forbidden
from ledger.markdown_entries import read_entry
from ledger.models import Entry, Event
from ledger.verification import verify_ledger
from tests import cast

EDIT, CTRL = sha256(b"edit"), sha256(b"ctrl")
FRONT = (
    "---\nid: lab-0002\nauthor: bench-3\ndate: 2026-03-04\nbase: A 9B model\nstate: parked\n---\n"
)
BODY = f"""# Fewer apologies

## Hypothesis
It says <sorry> too often.

## Recipe
```
## Result
```
- `edit/adapter_model.safetensors` sha256 `{EDIT}`
- `ctrl/adapter_model.safetensors` sha256 `{CTRL}`

### Pre-test results
Nothing much.

## Prediction
predicted_gain_80: -3 to 12

## Result
None yet.

## Verdict and notes
Parked 2026-03-05 17:00:01 CET for want of a GPU.
"""
PLAIN = "- **ID:** lab-0002\n- **Author**: bench-3\n- Date: 4 March 2026\nBase model: A 9B model\n"
TABLE = "| Field | Value |\n|---|---|\n| Id | lab-0002 |\n| Author | bench-3 |\n"
TABLE += "| Date | 2026/03/04 |\n| Base | A 9B model |\n"


@pytest.mark.parametrize(
    "text",
    [
        FRONT + BODY,
        (FRONT + BODY).replace("\n", "\r\n"),
        "\n" + FRONT.replace("state", "Status") + BODY.replace("-3 to 12", "\u22123 to +12"),
        BODY.replace("apologies\n", f"apologies\n{PLAIN}"),
        BODY.replace("apologies\n", f"apologies\n\n{TABLE}"),
        FRONT.replace("id: lab-0002\n", "") + BODY.replace("# Fewer", "# lab-0002: Fewer"),
    ],
    ids=range(6),
)
def test_an_entry_reads_the_same_however_it_is_laid_out(text):
    found = read_entry(text, "notes.md")
    assert (found.id, found.title, found.author, found.base) == (
        "lab-0002",
        "Fewer apologies",
        "bench-3",
        "A 9B model",
    )
    assert (str(found.date), found.state, found.parked_at) == (
        "2026-03-04",
        "parked",
        "2026-03-05 17:00:01 CET",
    )
    assert (found.gain.low, found.gain.high, found.gain.tasks, found.has_result) == (
        -3,
        12,
        80,
        False,
    )
    assert [(f.path[:5], f.sha256) for f in found.files] == [("edit/", EDIT), ("ctrl/", CTRL)]


@pytest.mark.parametrize("date", ["03/04/2026", "March 2026", "soon", "26-03-04"])
def test_a_date_is_never_guessed(date):
    with pytest.raises(InputError, match="not one clear date"):
        read_entry(FRONT.replace("2026-03-04", date) + BODY, "x.md")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "old/apologies/edit").mkdir(parents=True)
    (tmp_path / "old/apologies.md").write_text(FRONT + BODY)
    (tmp_path / "old/apologies/edit/adapter_model.safetensors").write_bytes(b"edit")
    (tmp_path / "old/README.md").write_text("# Our ledger\nSee the entries.")
    return tmp_path / "old"


def test_the_page_claims_no_more_than_the_file(operator, signed_in, folder):
    imports.import_folder(operator, folder)
    page = signed_in.get("/entries/lab-0002/").text
    for words in (
        "recorded elsewhere",
        ">parked<",
        "no result",
        "no verdict",
        "not sealed",
        "&lt;sorry&gt;",
    ):
        assert words in page
    for words in ("\u22123 to +12 of 80 tasks", "<dd>2026-03-04</dd>", "By bench-3", EDIT, CTRL):
        assert words in page
    assert (page.count("supplied, and matches"), page.count(">claimed<")) == (1, 1)
    assert Entry.objects.get().original.text == FRONT + BODY


def test_only_a_file_with_a_claimed_hash_is_taken(operator, folder):
    imports.import_folder(operator, folder)
    with pytest.raises(InputError, match="does not claim"):
        imports.supply(operator, Entry.objects.get(), b"other")
    imports.supply(operator, Entry.objects.get(), b"ctrl")
    assert verify_ledger().problems == []


def test_importing_twice_adds_nothing(operator, folder):
    assert [o.status for o in imports.import_folder(operator, folder)] == [
        "not an entry",
        "imported",
    ]
    events = Event.objects.count()
    (folder / "apologies.md").write_bytes(
        b"\xef\xbb\xbf" + (FRONT + BODY).replace("\n", "\r\n").encode()
    )
    assert imports.import_folder(operator, folder)[1].status == "already here"
    assert Event.objects.count() == events


def test_ids_never_collide_and_a_changed_file_overwrites_nothing(operator, folder):
    imports.import_folder(operator, folder)
    assert [drafts.create(operator, cast.typed(title=t)).slug for t in "ab"] == [
        "lab-0001",
        "lab-0003",
    ]
    (folder / "apologies.md").write_text(FRONT + BODY.replace("None yet.", "It gained 9 tasks."))
    later = Entry.objects.get(slug=imports.import_folder(operator, folder)[1].id)
    assert (later.slug, later.parent.slug, later.seal, later.verdict) == (
        "lab-0004",
        "lab-0002",
        "",
        "",
    )


def test_an_imported_entry_is_never_screened_nor_counted(operator, like):
    (outcome,) = imports.import_files(
        operator, [("x.md", (FRONT.replace("parked", "waiting") + BODY).encode())]
    )
    entry = Entry.objects.get(slug=outcome.id)
    for action in (screens.start, lifecycle.park):
        with pytest.raises((Conflict, Forbidden)):
            action(operator, entry)
    rounds.open_round(operator, 1, quota=1)
    assert cast.waiting(operator, like)[0].state == "waiting"


def test_a_bad_file_is_named_and_the_rest_come_in(operator, folder, capsys):
    (folder / "a.md").write_bytes(b"\xff\xfe")
    with pytest.raises(CommandError, match=r"a\.md"):
        call_command("import", str(folder), "--json")
    assert [f["status"] for f in json.loads(capsys.readouterr().out)["files"]] == [
        "not an entry",
        "refused",
        "imported",
    ]


@pytest.mark.parametrize(
    ("old", "new", "field", "expected"),
    [
        ("# Fewer apologies", "# GPT-2 apologises less", "title", "GPT-2 apologises less"),
        ("None yet.", "Not yet screened.", "has_result", False),
        ("None yet.", "<!-- fill in -->", "has_result", False),
        ("None yet.", "None of the arms helped.", "has_result", True),
        ("## Result\nNone yet.", "### Result\n71 of 80", "has_result", True),
        ("## Result\nNone yet.", "## Outcome\n71 of 80", "has_result", True),
        ("## Prediction", "## Expected results", "has_result", False),
        ("Parked 2026", "**Failed.** Parked 2026", "verdict", "Failed"),
        ("None yet.", "71 of 80", "state", ""),
        ("-3 to 12", "2 to 12%", "gain", None),
        ("apologies\n", "apologies\n**Author:** **ann** · **Base:** B\n", "author", "ann"),
        ("apologies\n", "apologies\n| Author | Base |\n|---|---|\n| ann | B |\n", "author", "ann"),
        ("apologies\n", "apologies\n## Metadata\nAuthor: ann\n", "author", "ann"),
        (
            "# Fewer",
            '---\ntitle: Fix: retry of #12\nid: "a-07"\n---\n# Fewer',
            "title",
            "Fix: retry of #12",
        ),
        ("# Fewer", '---\ntitle: Fix: retry of #12\nid: "a-07"\n---\n# Fewer', "id", "a-07"),
    ],
)
def test_an_entry_as_people_write_it(old, new, field, expected):
    assert getattr(read_entry(BODY.replace(old, new, 1), "x.md"), field) == expected


def test_an_entry_that_needs_a_new_id_takes_nobody_elses(operator):
    files = [
        (name, BODY.replace("Fewer", name[::-1]).encode())
        for name in ("0.md", "lab-0001.md", "lab-0002.md")
    ]
    assert [o.id for o in imports.import_files(operator, files)] == [
        "lab-0003",
        "lab-0001",
        "lab-0002",
    ]
