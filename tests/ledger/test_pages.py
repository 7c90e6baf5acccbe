import io
import zipfile
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from ledger import builds, credentials, drafts, lifecycle, materials
from ledger.dossier import Dossier
from ledger.models import Base, Dataset, Entry, SignInLink
from tests import cast, tiny

MARKUP = "<script>alert(1)</script><img src=x> [a](javascript:alert(1))"


def text(response):
    return unescape(response.content.decode())


def form(**changes):
    return {"title": "Mine", "hypothesis": "Typed\r\nwith care", "recipe": tiny.RECIPE} | changes


def upload(client, data, name="more.jsonl"):
    return client.post("/data/", {"episodes": "1", "episodes-file": SimpleUploadedFile(name, data)})


def test_a_stranger_is_sent_to_sign_in(client, author):
    entry = cast.filed(author)
    for path in (
        "/",
        "/data/",
        "/data/episodes/1/",
        f"/entries/{entry}/",
        f"/entries/{entry}/arms/edit.zip",
    ):
        assert client.get(path).url.startswith("/sign-in/")


def test_no_account_starts_with_a_password(operator, author):
    assert not operator.has_usable_password()
    assert not author.has_usable_password()


def test_a_link_signs_in_once_and_only_to_this_site(client, author):
    link = credentials.sign_in_path(author)
    assert client.get(f"{link}?next=//elsewhere.example/").url == "/"
    assert client.get("/").status_code == 200
    client.logout()
    assert "has been used or has expired" in text(client.get(link, follow=True))


def test_a_link_expires(client, author):
    link = credentials.sign_in_path(author)
    SignInLink.objects.update(expires_at=timezone.now())
    assert client.get(link).url == "/sign-in/"


def test_a_password_can_be_set_and_used(signed_in):
    signed_in.post(
        "/account/", {"new_password1": "moss and fern", "new_password2": "moss and fern"}
    )
    signed_in.logout()
    assert (
        signed_in.post("/sign-in/", {"username": "author", "password": "wrong"}).status_code == 200
    )
    assert (
        signed_in.post("/sign-in/", {"username": "Author", "password": "moss and fern"}).url == "/"
    )


def test_a_draft_is_its_authors_alone(client, author, operator):
    entry = cast.built(author)
    client.force_login(operator)
    assert entry.title not in text(client.get("/"))
    for tail in ("", "edit/", "build/", "file/", "progress/", "arms/edit.zip"):
        assert client.get(f"/entries/{entry}/{tail}").status_code == 404


def test_the_form_starts_from_a_valid_recipe(signed_in):
    assert "The recipe is valid." in text(signed_in.get("/drafts/new/"))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("dose", "dosage", "Did you mean 'dose'?"),
        (
            "model: tiny",
            "model: tinny",
            "No model called 'tinny' is registered. Did you mean 'tiny'?",
        ),
        ("episodes: tiny", "episodes: gone", "No set of episodes is called 'gone'"),
        ("episodes: tiny", "episodes: few", "Too few episodes: they cover 3 of the 6"),
    ],
)
def test_a_faulty_recipe_is_explained_saved_and_not_built(signed_in, author, old, new, expected):
    materials.add_dataset(author, "few", tiny.episodes(3))
    recipe = tiny.RECIPE.replace(old, new)
    assert expected in text(signed_in.post("/drafts/check-recipe/", {"recipe": recipe}))
    page = text(signed_in.post("/drafts/new/", form(recipe=recipe, action="build"), follow=True))
    entry = Entry.objects.get()
    assert expected in page
    assert (entry.recipe, entry.hypothesis, entry.builds.count()) == (recipe, "Typed\nwith care", 0)


def test_a_failed_build_shows_its_cause_beside_the_draft(signed_in, author):
    entry = cast.built(author, recipe=tiny.RECIPE.replace("last: true", "depth: {min: 900}"))
    page = text(signed_in.get(f"/entries/{entry}/edit/"))
    assert "positions.end: This class matches no position" in page
    assert "depth: {min: 900}" in page


def test_a_second_tab_does_not_overwrite_the_first(signed_in, author):
    entry = drafts.create(author, cast.typed())
    address = f"/entries/{entry}/edit/"
    signed_in.post(address, form(revision=1, hypothesis="First tab"))
    too_long = signed_in.post(address, form(revision=1, hypothesis="x" * 70_000))
    assert 'name="revision" value="1"' in text(too_long)
    page = text(signed_in.post(address, form(revision=1, hypothesis="Second tab")))
    assert "changed elsewhere" in page
    assert "Second tab" in page
    assert Entry.objects.get().hypothesis == "First tab"


def test_a_queued_build_says_that_no_worker_runs(signed_in, author):
    entry = drafts.create(author, cast.typed())
    builds.request(author, entry)
    assert "No worker is running" in text(signed_in.get(f"/entries/{entry}/build/"))


def test_an_upload_makes_a_version_only_when_it_differs(signed_in):
    for tasks in (6, 6, 7):
        assert upload(signed_in, tiny.episodes(tasks), "My Chats.jsonl").status_code == 302
    assert [(d.version, d.tasks) for d in Dataset.objects.filter(name="my-chats")] == [
        (2, 7),
        (1, 6),
    ]


def test_a_broken_upload_names_its_line_and_stores_nothing(signed_in):
    assert "line 25: This is not valid JSON" in text(upload(signed_in, tiny.episodes() + b"{oops"))
    assert not Dataset.objects.filter(name="more").exists()


def test_only_an_operator_registers_a_model(signed_in, operator, tiny_folder):
    assert signed_in.post("/models/", {"source": tiny_folder, "name": "again"}).status_code == 403
    signed_in.force_login(operator)
    assert "is not a folder here" in text(signed_in.post("/models/", {"source": "/no/such/folder"}))
    signed_in.post("/models/", {"source": tiny_folder, "name": "again"})
    assert Base.objects.get(name="again").source == str(tiny_folder)


def test_a_parked_entry_implies_no_result(signed_in, author):
    entry = cast.filed(author)
    lifecycle.park(author, entry, "Waiting on data")
    page = text(signed_in.get(f"/entries/{entry}/"))
    for words in ("parked without a screen, and is not applied", "no result", "not a task result"):
        assert words in page
    assert "Waiting on data" in page
    assert 'class="forest"' not in page


def test_a_screened_entry_shows_gains_and_answers(signed_in, author):
    entry = cast.screened(author, recipe=tiny.TWO_GATES)
    page, dossier = text(signed_in.get(f"/entries/{entry}/")), Dossier(entry)
    for words in (dossier.sentence, entry.seal, "tiny@1", "Gate asks", "Cosine between directions"):
        assert words in page
    assert all(result.text in page for rows in dossier.results.values() for result in rows)


def test_markup_stays_text(signed_in, author):
    recipe = f"# </textarea>{MARKUP}\n{tiny.RECIPE}"
    entry = cast.built(author, title=MARKUP, hypothesis=MARKUP, prediction=MARKUP, recipe=recipe)
    for path in ("/", *(f"/entries/{entry}/{tail}" for tail in ("", "edit/", "file/"))):
        page = signed_in.get(path).content.decode()
        assert "&lt;script&gt;" in page
        assert not any(raw in page for raw in ("<script>alert", "<img", 'href="javascript'))


def test_a_download_is_the_frozen_folder(signed_in, author):
    entry = cast.filed(author)
    archive = zipfile.ZipFile(
        io.BytesIO(signed_in.get(f"/entries/{entry}/arms/ctrl.zip").getvalue())
    )
    found = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert entry.seal.encode() in found.pop("README.md")
    assert found == Dossier(entry).arm_files("ctrl")


def test_names_that_a_dict_also_has_are_only_names(signed_in, author):
    recipe = tiny.RECIPE.replace("  end:", "  items:").replace("toward: end", "toward: items")
    entry = cast.built(author, recipe=recipe + "arms: {items: {items: 0.1}}")
    assert "items against the base" in text(signed_in.get(f"/entries/{entry}/"))


def test_what_was_typed_outlives_the_sign_in(client, author):
    assert "with care" in text(client.post("/drafts/new/", form()))
    assert not Entry.objects.exists()
