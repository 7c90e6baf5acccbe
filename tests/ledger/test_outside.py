import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from editor.errors import InputError
from ledger import materials, outside, screens
from ledger.batches import Roster
from ledger.dossier import Dossier
from ledger.errors import Conflict
from ledger.results import rows_from_records
from ledger.verification import verify_ledger
from tests import cast, tiny

TASKS = [f"bug-{n}" for n in range(120)]


@pytest.fixture
def agents(author):
    tasks = tiny.jsonl({"instance_id": name} for name in [*TASKS, "task-00"])
    materials.add_evaluation_set(author, "agents", tasks, outside=True, columns="cost")


@pytest.fixture
def batch(author, like, agents):
    return screens.start(author, *cast.waiting(author, like, **cast.OUTSIDE))


def post(user, batch, key, records):
    return outside.take(user, batch, key, Roster(batch).arm(key).served, rows_from_records(records))


def solving(count, **more):
    return [{"task": task, "score": n < count, **more} for n, task in enumerate(TASKS)]


def test_a_batch_waits_for_every_task_of_every_arm(reviewer, batch):
    entry = batch.screenings.get().entry
    post(reviewer, batch, "base", solving(40))
    post(reviewer, batch, f"{entry}/ctrl", solving(40))
    intake = post(
        reviewer, batch, f"{entry}/edit", [*solving(80)[:119], {"task": "other", "score": 1}]
    )
    assert (intake.still_missing, intake.not_in_set, batch.is_open) == (
        ["bug-119"],
        ["other"],
        True,
    )
    post(reviewer, batch, f"{entry}/edit", solving(80))
    entry.refresh_from_db()
    assert (entry.state, entry.verdict, Dossier(entry).outcome.tasks) == ("screened", "passed", 120)
    with pytest.raises(Conflict, match="takes no more results"):
        post(reviewer, batch, "aa", solving(41))
    assert verify_ledger().problems == []


def test_a_result_is_never_replaced_nor_chosen_among_runs(author, reviewer, batch):
    post(reviewer, batch, "base", solving(40))
    refusals = [
        (reviewer, solving(39), "already has another result for task 'bug-39'"),
        (
            reviewer,
            [{"task": "bug-0", "score": 1, "repeat": n} for n in (0, 1)],
            "more runs than the 1",
        ),
        (reviewer, [{"task": "bug-0", "score": 7}], "must be from 0 to 1"),
        (reviewer, [{"task": "bug-0", "score": 1, "messages": [{"role": 3}]}], "cannot be read"),
        (
            reviewer,
            [{"task": "bug-0", "acc": 1}],
            "scored by the column 'score', and not by 'acc'",
        ),
        (author, solving(40), "reviewer has claimed"),
    ]
    for user, records, expected in refusals:
        with pytest.raises(InputError, match=expected):
            post(user, batch, "base", records)
    assert batch.results.count() == 1


def test_an_author_cannot_abandon_bad_results_and_they_stay_on_the_page(
    signed_in, author, reviewer, batch
):
    entry = batch.screenings.get().entry
    post(author, batch, "base", solving(40))
    post(author, batch, f"{entry}/edit", solving(10))
    with pytest.raises(InputError, match="only a reviewer who is not its author"):
        outside.abandon(author, batch, "Bad luck.")
    outside.abandon(reviewer, batch, "The cluster went down.")
    screens.start(author, entry)
    page = signed_in.get(entry.get_absolute_url()).text
    assert "The cluster went down." in page
    assert "gain was \u221225.0 points, on 120 tasks" in page
    assert verify_ledger().problems == []


def test_repeats_can_come_one_seed_at_a_time(author, like, agents):
    plan = {"evaluation_set": "agents", "repeats": 2}
    (entry,) = cast.waiting(author, like, claims=cast.OUTSIDE["claims"], plan=plan)
    batch = screens.start(author, entry)
    for key in ("base", f"{entry}/edit", f"{entry}/ctrl"):
        runs = [solving(40, seed=7), solving(60, seed=3), solving(40, seed=7)]
        assert [post(author, batch, key, run).new for run in runs] == [120, 120, 0]
    assert Dossier(entry).outcome.hits("base") == 50


def test_a_guard_is_not_kept_by_leaving_runs_out_nor_by_a_column_in_a_behaviours_name(
    author, agents
):
    guards = [
        {"arm": "edit", "metric": m, "guard": True, "confirm_max": 99}
        for m in ("cost", "edit_after_long")
    ]
    filing = cast.OUTSIDE | {"claims": [*guards, *cast.OUTSIDE["claims"]]}
    entry = cast.filed(author, recipe=tiny.WITH_BEHAVIOURS, **filing)
    batch = screens.start(author, entry)
    for key in ("base", f"{entry}/ctrl"):
        post(author, batch, key, solving(40))
    post(
        author,
        batch,
        f"{entry}/edit",
        solving(90, cost=1)[:1] + solving(90, edit_after_long=0.5)[1:],
    )
    outcome = Dossier(entry).outcome
    assert ([c.standing for c in outcome.claims[:2]], outcome.verdict) == (
        ["not run"] * 2,
        "inconclusive",
    )


def test_an_upload_asks_for_the_score_and_is_previewed_first(signed_in, batch):
    address = f"{batch.get_absolute_url()}results/"
    table = "Task;A;B\n" + "".join(f"{task};WAHR;0,5\n" for task in TASKS[:100])
    form = {"arm": "base", "served": Roster(batch).arm("base").served}
    asked = signed_in.post(address, form | {"file": SimpleUploadedFile("r.csv", table.encode())})
    assert "Which column is the score?" in asked.text
    form |= {"stored": asked.context["stored"], "score": "b"}
    preview = signed_in.post(address, form).text
    assert ("50.0%" in preview, "20: bug-100" in preview, batch.results.count()) == (
        True,
        True,
        0,
    )
    assert signed_in.post(address, form | {"confirm": 1, "served": "0" * 64}).status_code == 409
    signed_in.post(address, form | {"confirm": 1})
    assert batch.results.get().runs == 100


def test_the_whole_prediction_of_an_agent_experiment_is_sealed_and_scored(
    signed_in, author, reviewer, like, agents
):
    (sibling,) = cast.waiting(author, like, **cast.OUTSIDE)
    gain = {"arm": "edit", "metric": "score", "versus": "base", "unit": "tasks"}
    relative = {"arm": "edit", "versus": "base"}
    claims = [
        gain | {"confirm_min": -7, "confirm_max": 7},
        gain | {"arm": "ctrl", "confirm_min": -4, "confirm_max": 4},
        relative
        | {"metric": "first_edit", "statistic": "median", "confirm_min": -2, "confirm_max": 0},
        relative
        | {"metric": "thought_tokens", "unit": "percent", "confirm_min": -10, "confirm_max": 10},
        {"arm": "edit", "metric": "edit_after_long", "confirm_min": 25},
        gain | {"versus": sibling.slug, "confirm_min": 1, "falsify_min": 0, "falsify_max": 0},
        {"arm": "edit", "metric": "cost", "confirm_max": 1},
    ]
    entry = cast.filed(
        author, recipe=tiny.WITH_BEHAVIOURS, claims=claims, plan={"evaluation_set": "agents"}
    )
    batch = screens.start(reviewer, sibling, entry)
    slow, stuck = tiny.agent_run((6, "read"), (6, "read"), (6, "edit")), tiny.agent_run((6, "read"))
    quick = tiny.agent_run((7, "read"), (8, "edit"))
    unedited = solving(60, messages=slow)[:60] + solving(60, messages=stuck)[60:]
    for key in ("base", f"{sibling}/ctrl", f"{entry}/ctrl"):
        post(reviewer, batch, key, unedited)
    for edited in (sibling, entry):
        post(reviewer, batch, f"{edited}/edit", solving(65, messages=quick))
    cast.work(entry)
    outcome = Dossier(entry).outcome
    measured = [
        c.measured and (pytest.approx(c.measured.value), c.measured.tasks) for c in outcome.claims
    ]
    assert measured == [(5, 120), (0, 120), (-1, 60), (25, 120), (50, 120), (0, 120), None]
    assert [c.standing[:5] for c in outcome.claims] == ["confi"] * 3 + [
        "undec",
        "confi",
        "falsi",
        "not r",
    ]
    solved, failed = (side.metrics for side in outcome.breakdown.sides)
    assert (
        solved["first_edit"].value,
        "first_edit" in failed,
        failed["edit_after_long"].value,
    ) == (3, False, 0)
    assert "on 60 of 120 tasks" in signed_in.get(entry.get_absolute_url()).text

    draft = cast.ready(author, like, recipe=tiny.WITH_BEHAVIOURS)
    address = signed_in.post(f"/entries/{draft}/breakdown/", {"batch": batch.pk}).url
    cast.work()
    assert signed_in.get(address).context["breakdown"].solved.metrics == solved
