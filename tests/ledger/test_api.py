import pytest
from django.test import Client

from ledger import credentials, rounds
from ledger.models import Entry, Event
from tests import cast, tiny


@pytest.fixture
def api(author):
    client = Client(enforce_csrf_checks=True)
    token = credentials.new_token(author, "test")

    def send(method, path, body="", key=None):
        headers = {"Authorization": f"Bearer {token}"} | ({"Idempotency-Key": key} if key else {})
        response = getattr(client, method)(
            f"/api{path}", body, content_type="application/json", headers=headers
        )
        return response.status_code, response.json()

    return send


def test_a_program_takes_an_entry_to_a_verdict_and_can_send_each_step_twice(api):
    def twice(method, path, body=""):
        first = api(method, path, body)
        events = Event.objects.count()
        assert (api(method, path, body), Event.objects.count()) == (first, events)
        assert first[0] == 200
        return first[1]

    claims = [claim | {"confirm_min": 21} for claim in cast.CLAIMS[:1]] + cast.CLAIMS[1:]
    draft = cast.typed().model_dump() | {"claims": claims}
    path = f"/entries/{twice('post', '/entries', draft)['id']}"
    assert twice("put", path, draft | {"title": "Better", "revision": 1})["revision"] == 2
    assert twice("post", f"{path}/build")["job"]["status"] == "queued"
    cast.work()
    seal = twice("get", f"{path}/proposal")["seal"]
    assert twice("post", f"{path}/file", {"seal": seal})["seal"] == seal
    states = [twice("post", f"{path}/{verb}")["state"] for verb in ("park", "resubmit", "screen")]
    assert states == ["parked", "waiting", "screening"]
    cast.work()
    assert len(twice("post", f"{path}/notes", {"text": "Done."})["notes"]) == 1
    assert twice("post", f"{path}/clone")["parent"] == "lab-0001"
    assert twice("get", "/entries?state=screened")["entries"][0]["verdict"]


def test_a_late_retry_with_its_key_does_not_undo_what_came_after(api, author, like):
    path = f"/entries/{cast.waiting(author, like)[0]}"
    first = api("post", f"{path}/park", key="one")
    api("post", f"{path}/resubmit")
    assert api("post", f"{path}/park", key="one") == first
    assert api("get", path)[1]["state"] == "waiting"
    assert api("post", f"{path}/withdraw", key="one")[0] == 409


def test_refusals_name_their_cause(api, author, reviewer, like):
    assert (
        api("post", "/entries", {"titel": "x"})[1]["detail"]
        == "titel: There is no such key. Did you mean 'title'?"
    )
    status, body = api("post", "/recipes/check", {"recipe": tiny.RECIPE.replace("dose", "does")})
    assert (status, body["problems"][0]["line"], body["problems"][0]["field"]) == (
        400,
        11,
        "writes[1].does",
    )
    rounds.open_round(reviewer, 1, quota=1)
    (old,), new = cast.waiting(author, like), cast.ready(author, like)
    assert api("put", f"/entries/{new}", {"title": "Late", "revision": 7})[0] == 409
    status, body = api("post", f"/entries/{new}/file")
    assert (status, old.slug in body["detail"], Entry.objects.get(pk=new.pk).state) == (
        409,
        True,
        "draft",
    )


def test_a_session_cookie_is_no_token(signed_in):
    assert signed_in.post("/api/entries", {}, "application/json").status_code == 401


def test_the_preview_counts_what_a_build_then_uses(api, author):
    body = {"recipe": tiny.RECIPE}
    assert api("post", "/recipes/check", body)[1]["status"] == "queued"
    entry = cast.built(author)
    matches = api("post", "/recipes/check", body)[1]["matches"]
    assert matches["data"] == api("get", f"/entries/{entry}")[1]["evidence"]["data"]
    assert {text for text, hit in matches["passages"]["stop"]["runs"] if hit} == {"."}
    assert matches["passages"]["stop"]["task"] not in matches["data"]["parts"]["held_out"]["tasks"]
