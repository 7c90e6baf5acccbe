from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from editor.errors import InputError
from ledger import accounts, credentials, reviews, screens
from ledger.errors import Conflict, Forbidden
from ledger.models import Role, SignInAttempt, User
from tests import cast

PASSWORD = "moss and fern"


def screened(author, like):
    (entry,) = cast.waiting(author, like)
    screens.start(author, entry)
    cast.work_again(like)
    return entry


def test_an_invitation_admits_one_member_with_its_role(client, operator):
    link = credentials.invitation_path(operator, Role.REVIEWER)
    for name, password, said in (
        ("operator", PASSWORD, "already exists"),
        ("new", "12345678", "too common"),
    ):
        assert said in client.post(link, {"name": name, "password": password}).text
    client.post(link, {"name": "New", "password": PASSWORD})
    assert User.objects.get(username="new").role == Role.REVIEWER
    assert client.get("/inbox/").status_code == 200
    assert Client().get(link).status_code == 404


def test_guessing_a_password_is_throttled_for_a_while(client, operator):
    accounts.add_member("member", Role.READER, password=PASSWORD)
    for _ in range(5):
        assert (
            "correct username"
            in client.post("/sign-in/", {"username": "MEMBER", "password": "x"}).text
        )
    right = {"username": "member", "password": PASSWORD}
    assert "Too many failed attempts" in client.post("/sign-in/", right).text
    SignInAttempt.objects.update(time=timezone.now() - timedelta(minutes=16))
    assert client.post("/sign-in/", right).status_code == 302


def test_one_address_cannot_try_every_name(client, operator):
    said = [
        client.post("/sign-in/", {"username": f"n{n}", "password": "x"}).text for n in range(31)
    ]
    assert ["Too many" in page for page in said] == [False] * 30 + [True]


def test_a_member_who_left_and_came_back_has_none_of_the_old_ways_in(signed_in, author, operator):
    token, link = credentials.new_token(author, "test"), credentials.sign_in_path(author)
    accounts.change_member(operator, author, Role.AUTHOR, active=False)
    accounts.change_member(operator, author, Role.AUTHOR, active=True)
    assert signed_in.get("/").status_code == 302
    assert signed_in.get("/api/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert signed_in.get(link).url == "/sign-in/"


def test_the_last_operator_stays(operator):
    with pytest.raises(Conflict, match="needs an operator"):
        accounts.change_member(operator, operator, Role.READER, active=True)


def test_a_form_from_another_site_is_refused(author):
    client = Client(enforce_csrf_checks=True)
    client.force_login(author)
    assert client.post("/drafts/new/", {"title": "Forged"}).status_code == 403
    assert not author.entries.exists()
    assert "unsafe" not in client.get("/").headers["Content-Security-Policy"]


def test_with_other_members_nobody_reviews_their_own_entry(operator, reviewer, like):
    entry = screened(operator, like)
    assert (list(reviews.inbox(operator)), list(reviews.inbox(reviewer))) == ([], [entry])
    with pytest.raises(Forbidden, match="Nobody reviews their own entry"):
        reviews.review(operator, entry)


def test_a_lone_member_can_and_the_page_says_so_ever_after(client, operator, like):
    entry = screened(operator, like)
    reviews.review(operator, entry)
    client.force_login(accounts.add_member("later", Role.READER))
    assert "This is a self-review" in client.get(entry.get_absolute_url()).text


def test_an_override_needs_a_reason_and_both_verdicts_stay(signed_in, author, reviewer, like):
    entry = screened(author, like)
    with pytest.raises(InputError, match="Say why"):
        reviews.review(reviewer, entry, "failed")
    reviews.review(reviewer, entry, "failed", "The tasks are too easy.")
    page = signed_in.get(entry.get_absolute_url()).text
    assert "gave <b>passed</b>, and reviewer overrode it with <b>failed</b>" in page
    assert (entry.state, entry.verdict) == ("closed", "failed")


def test_a_correction_stands_beside_the_sealed_text(signed_in, author, reviewer, like):
    entry = screened(author, like)
    sealed = entry.sealed
    for _ in range(2):
        reviews.add_note(author, entry, "I meant **five**.", "correction")
    with pytest.raises(Forbidden):
        reviews.add_note(reviewer, entry, "Mine", "correction")
    page = signed_in.get(entry.get_absolute_url()).text
    assert page.count("<strong>five</strong>") == 1
    assert "after the result was known" in page
    assert entry.sealed == sealed
