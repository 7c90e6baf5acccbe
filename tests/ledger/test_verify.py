import json
import re
import shutil

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from editor.hashing import canonical, sha256
from ledger import chain, lifecycle, reviews, screens
from ledger.dossier import Dossier
from ledger.errors import Damaged
from ledger.exports import entry_files
from ledger.folders import verify_folder, with_manifest, write_folder
from ledger.models import Event, Ledger
from ledger.verification import verify_ledger
from tests import cast


@pytest.fixture
def entry(author, reviewer, like):
    (entry,) = cast.waiting(author, like)
    screens.start(author, entry)
    cast.work_again(like)
    reviews.add_note(author, entry, "A slip.", "correction")
    reviews.review(reviewer, entry)
    assert verify_ledger().problems == []
    return entry


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def refusal(capsys, *arguments):
    with pytest.raises(CommandError) as caught:
        call_command("verify", *map(str, arguments))
    assert caught.value.returncode == 1
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE ledger_entry SET hypothesis = 'Other'", "lab-0002: its hypothesis differs"),
        (
            "UPDATE ledger_entry SET sealed = replace(sealed, 'rambles', 'x')",
            "lab-0002: its sealed text differs",
        ),
        ("UPDATE ledger_entry SET verdict = 'failed'", "lab-0002: its verdict differs"),
        ("UPDATE ledger_entry SET sealed_at = created_at", "lab-0002: its sealed_at differs"),
        (
            "UPDATE ledger_screening SET outcome = '{}'",
            r"Screening \d+ of lab-0002: its outcome differs",
        ),
        ("UPDATE ledger_armresult SET file = served", r"Result \d+ of lab-0002: its file differs"),
        (
            "UPDATE ledger_review SET verdict = 'failed'",
            r"Review \d+ of lab-0002: its verdict differs",
        ),
        ("UPDATE ledger_build SET arms = '[]'", r"Build \d+ of lab-0002: its arms differs"),
        ("UPDATE ledger_user SET role = 4", r"User \d+: its role differs"),
        ("DELETE FROM ledger_note", r"Note \d+ of lab-0002 is in the events, and missing"),
        (
            "INSERT INTO ledger_round (number, quota, opened_at, opened_by_id) "
            "SELECT 1, 9, created_at, author_id FROM ledger_note",
            "Round 1 was made by no",
        ),
        ("DELETE FROM ledger_event WHERE kind = 'filed'", r"Event \d+ is missing"),
        ("DELETE FROM ledger_event WHERE kind = 'reviewed'", r"Event \d+ is missing"),
        (
            "UPDATE ledger_event SET actor = 'x' WHERE kind = 'filed'",
            r"\(filed lab-0002\) has another actor",
        ),
        (
            "UPDATE ledger_event SET body = '{' WHERE kind = 'filed'",
            r"\(filed lab-0002\) differs from its hash",
        ),
    ],
    ids=range(15),
)
def test_a_change_made_in_sql_is_named(entry, capsys, statement, named):
    sql(statement)
    assert re.search(named, refusal(capsys))


def test_a_later_event_does_not_launder_a_change(author, like, capsys):
    (entry,) = cast.waiting(author, like)
    sql("UPDATE ledger_entry SET state = 'parked', title = 'Other' WHERE state = 'waiting'")
    lifecycle.resubmit(author, entry)
    said = refusal(capsys)
    assert "found a state that no earlier event had set" in said
    assert "its title differs" in said


@pytest.mark.parametrize("kind", ["ranked", "reviewed"])
def test_an_added_event_cannot_rewrite_a_sealed_entry(entry, capsys, kind):
    with chain.locked(entry):
        chain.record(kind, None, entry, chain.updated(entry, verdict="failed"))
    assert re.search(r"changes the verdict of entry \d+, which is final", refusal(capsys))


def test_a_record_that_cannot_be_read_is_a_finding(entry, capsys):
    sql("UPDATE ledger_screening SET outcome = '[12345678901234567]'")
    assert "screening rows cannot be read" in refusal(capsys)


def test_a_flipped_byte_in_a_frozen_file_is_named_and_never_served(entry, capsys):
    cast.flip_a_byte(cast.stored(entry.build.arms["edit"]["adapter_model.safetensors"]))
    assert re.search(r"edit/adapter_model.safetensors \(\w+\) differs", refusal(capsys))
    with pytest.raises(Damaged):
        Dossier(entry).arm_files("edit")


def test_a_kept_head_catches_a_history_that_was_rewritten_with_care(entry, capsys):
    kept = Ledger.objects.get().head
    assert verify_ledger(Event.objects.first().hash).problems == []
    previous = "0" * 64
    for event in Event.objects.all():
        body = canonical(json.loads(event.body) | {"previous": previous, "detail": {}})
        previous = sha256(body)
        Event.objects.filter(pk=event.pk).update(body=body.decode(), hash=previous)
    Ledger.objects.update(head=previous)
    assert verify_ledger().problems == []
    assert "rewritten or shortened" in refusal(capsys, "--head", kept)


@pytest.fixture
def folder(entry, tmp_path):
    write_folder(entry_files(Dossier(entry)), tmp_path / "out")
    return tmp_path / "out"


def test_a_flipped_byte_in_any_exported_file_is_named(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert len(files) == 18
    for path in files:
        for at in (0, 70 % path.stat().st_size, -1):
            cast.flip_a_byte(path, at)
            assert any(
                path.relative_to(folder).as_posix() in p for p in verify_folder(folder).problems
            )
            cast.flip_a_byte(path, at)
    assert verify_folder(folder).problems == []


def test_a_file_added_or_removed_is_named(folder, capsys):
    (folder / "ctrl/README.md").rename(folder / "extra")
    said = refusal(capsys, folder)
    assert "ctrl/README.md is in SHA256SUMS, and missing" in said
    assert "extra is not in SHA256SUMS" in said


def test_a_new_manifest_hides_nothing_from_the_seal_or_a_kept_hash(folder, tmp_path):
    kept = verify_folder(folder).head
    shutil.copy(folder / "edit/adapter_model.safetensors", folder / "ctrl")
    (folder / "SHA256SUMS").unlink()
    files = [
        (p.relative_to(folder).as_posix(), p.read_bytes()) for p in folder.rglob("*") if p.is_file()
    ]
    write_folder(with_manifest(files), tmp_path / "forged")
    assert verify_folder(tmp_path / "forged").problems == [
        "ctrl/adapter_model.safetensors differs from the seal."
    ]
    assert "the folder was rewritten" in verify_folder(tmp_path / "forged", kept).problems[0]


def test_a_folder_is_verified_with_no_ledger(folder, install, tmp_path):
    assert install.json("verify", folder)["checked"] == {"files": 17, "seals": 1}
    assert not (tmp_path / "home").exists()


def test_the_whole_ledger_exports_as_a_site_without_its_drafts(entry, like, tmp_path):
    call_command("export", "--all", str(tmp_path / "site"))
    pages = list((tmp_path / "site").rglob("index.html"))
    assert len(pages) == 2
    for page in pages:
        assert like.title not in page.read_text()
        links = re.findall(r'href="([^#"][^"]*)"', page.read_text())
        assert links
        assert all((page.parent / link).is_file() for link in links)
    assert verify_folder(tmp_path / "site").problems == []
