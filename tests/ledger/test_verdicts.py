import numpy as np
import pytest
from scipy.stats import binomtest

from editor.documents import Document
from editor.errors import InputError
from ledger.metrics import Metric, TaskResult
from ledger.paired import estimate, paired_gain
from ledger.power import Outlook
from ledger.predictions import Claim, TypedClaim
from ledger.records import holm
from ledger.sealed import FileReference, SealedPlan
from ledger.templatetags.figures import number
from ledger.verdicts import decide, judge

SCORE = Metric(name="score", label="solved tasks", share=True, can_decide=True)
CLAIM = {"arm": "edit", "metric": "score", "versus": "base"}


def claim(**changes):
    return Claim(**CLAIM | {"measure": SCORE} | changes)


def column(*values):
    return np.column_stack([values, np.ones(len(values))])


def pair(won, lost, tasks):
    index = np.arange(tasks)
    return (index < won).astype(float), ((index >= won) & (index < won + lost)).astype(float)


def results(hits, tasks):
    return [TaskResult(task=str(n), metrics={"score": n < hits}) for n in range(tasks)]


def plan(tasks, **changes):
    fields = {
        "evaluation_set": FileReference(name="set", sha256=""), "outside": True, "temperature": 0,
        "repeats": 1, "metrics": [SCORE], "max_tokens": 9, "min_tokens": 1, "thinking": False,
        "tasks": tasks, "excluded": [], "metric": "score", "smallest_gain": 10,
        "controls": ["ctrl"], "informing": [],
    }  # fmt: skip
    return SealedPlan(**fields | changes)


def outcome(base, edit, ctrl, tasks=100, claims=()):
    arms = {
        "base": results(base, tasks),
        "edit": results(edit, tasks)[::-1],
        "ctrl": results(ctrl, tasks),
    }
    return judge(plan(tasks), list(claims), arms)


def test_a_large_sample_gives_the_textbook_interval_and_the_exact_p():
    arm, other = pair(113, 59, 729)
    gain, reach = paired_gain(arm, other), 196 * (arm - other).std() / np.sqrt(729)
    assert (gain.won, gain.lost, gain.value) == (113, 59, pytest.approx(5400 / 729))
    assert (gain.low, gain.high) == pytest.approx(
        (gain.value - reach, gain.value + reach), abs=0.05
    )
    assert gain.p == pytest.approx(binomtest(113, 172).pvalue)


def test_no_difference_is_no_certainty():
    gain = paired_gain(*pair(0, 0, 20))
    assert (gain.value, gain.p) == (0, 1)
    assert gain.low < -10 < 10 < gain.high
    assert estimate([column(*[256] * 9)], "mean", share=False).low is None


def verdict_of(base, edit, ctrl):
    arms = {"base": base, "edit": edit, "ctrl": ctrl}
    pairs = [("edit", "base"), ("ctrl", "base"), ("edit", "ctrl")]
    gains = {(a, b): paired_gain(arms[a], arms[b]) for a, b in pairs}
    return decide(gains, ["ctrl"], 5)[0], gains["edit", "base"]


@pytest.mark.parametrize("tasks", [20, 120, 500])
@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize(
    ("shape", "helped"), [((1, 1), 0), ((0.1, 0.1), 0), ((1, 1), 0.3), ((0.2, 2), 0.8)]
)
def test_in_simulation_intervals_cover_and_no_effect_rarely_passes(tasks, repeats, shape, helped):
    """Tasks differ in difficulty, and the edit solves a share `helped` of them for certain."""
    random, truth = np.random.RandomState(0), 100 * helped * shape[1] / sum(shape)
    covered = passed = 0
    for _ in range(TRIALS := 2000):
        chance = random.beta(*shape, tasks)
        edited = np.where(random.rand(tasks) < helped, 1, chance)
        verdict, gain = verdict_of(
            *(random.binomial(repeats, p) / repeats for p in (chance, edited, chance))
        )
        covered += gain.low <= truth <= gain.high
        passed += verdict == "passed"
    assert covered / TRIALS >= 0.94
    assert helped or passed / TRIALS <= 0.05


def test_an_edit_that_wins_a_fifth_and_loses_a_twentieth_of_120_tasks_mostly_passes():
    random, passed = np.random.RandomState(0), 0
    for _ in range(2000):
        edit = random.rand(120) < 0.6
        base, ctrl = (
            edit ^ (random.rand(120) < np.where(edit, 0.2 / 0.6, 0.05 / 0.4)) for _ in "bc"
        )
        passed += verdict_of(*(arm.astype(float) for arm in (base, edit, ctrl)))[0] == "passed"
    assert passed / 2000 >= 0.8


def test_the_outlook_agrees_with_simulation():
    outlook, random = Outlook(120, 1, 0.2, False), np.random.RandomState(0)
    null = random.multinomial(120, [0.1, 0.1, 0.8], 20_000)
    within = np.mean(abs(null[:, 0] - null[:, 1]) <= 4)
    assert outlook.chance(claim(unit="tasks", confirm_min=0), (-4, 4)) == pytest.approx(
        within, abs=0.015
    )
    gain = outlook.detectable / 100
    draws = random.multinomial(
        120, [gain + 0.1 * (1 - gain), 0.1 * (1 - gain), 0.8 * (1 - gain)], 2000
    )
    assert np.mean(
        [paired_gain(*pair(w, lost, 120)).low > 0 for w, lost, _ in draws]
    ) == pytest.approx(0.8, abs=0.04)


def test_repeats_are_averaged_within_a_task_and_are_not_more_tasks():
    def runs(*scores):
        return [
            TaskResult(task=t, repeat=n, metrics={"score": s})
            for t in "abc"
            for n, s in enumerate(scores)
        ]

    arms = {"base": runs(1, 0, 0, 0), "edit": runs(1, 1, 1, 0), "ctrl": runs(0, 0, 0, 1)}
    gain = judge(plan(3, repeats=4), [], arms).gain("edit", "base")
    assert (gain.value, gain.tasks, gain.won) == (50, 3, 3)
    assert gain.low < 0


def test_every_control_that_counts_must_be_beaten_and_the_others_only_inform():
    arms = {arm: results(10, 100) for arm in ("base", "ctrl")} | {
        arm: results(60, 100) for arm in ("edit", "other")
    }
    assert judge(plan(100, informing=["other"]), [], arms).verdict == "passed"
    assert judge(plan(100, controls=["ctrl", "other"]), [], arms).verdict == "decorative"


def test_a_broken_guard_fails_and_one_that_was_not_measured_does_not_pass():
    assert outcome(10, 60, 10, claims=[claim(guard=True, confirm_max=40)]).verdict == "failed"
    unmeasured = claim(guard=True, confirm_max=1, measure=Metric(name="cost", label="cost"))
    assert outcome(10, 60, 10, claims=[unmeasured]).verdict == "inconclusive"


def test_a_claim_can_be_in_tasks_or_in_percent_of_the_other_arm():
    claims = [claim(confirm_min=0, unit=unit) for unit in (None, "tasks", "percent")]
    assert [c.measured.value for c in outcome(8, 14, 8, 40, claims).claims] == pytest.approx(
        [15, 6, 75]
    )


def test_holms_adjustment():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(
    ("hits", "verdict"),
    [
        ((10, 60, 12), "passed"),
        ((10, 60, 58), "decorative"),
        ((10, 11, 10), "failed"),
        ((60, 10, 60), "failed"),
        ((10, 17, 14), "inconclusive"),
    ],
)
def test_each_verdict_is_reached_from_data(hits, verdict):
    assert outcome(*hits).verdict == verdict


def test_an_inconclusive_verdict_says_how_many_tasks_would_settle_it():
    small = outcome(2, 5, 2, tasks=20)
    scale = -(-small.tasks_to_settle // 20)
    assert small.verdict == "inconclusive"
    assert outcome(2 * scale, 5 * scale, 2 * scale, tasks=20 * scale).verdict == "passed"


def test_a_task_missing_from_one_arm_is_never_dropped_quietly():
    with pytest.raises(InputError, match="Arm 'edit' does not have one result"):
        judge(plan(9), [], {"base": results(3, 9), "edit": results(3, 8), "ctrl": results(3, 9)})


def test_claims_are_scored_by_their_point_estimates():
    ranges = [{"confirm_max": 55}, {"confirm_min": 60, "falsify_max": 55}, {"confirm_min": 60}]
    scores = outcome(0, 11, 0, 20, [claim(**bounds) for bounds in ranges]).claims
    assert [found.standing for found in scores] == ["confirmed", "falsified", "undecided"]


def test_a_median_is_compared_with_a_median():
    found = estimate([column(*[1, 2, 90] * 4), column(*[5] * 12)], "median", share=False)
    assert found.low <= found.value == -3 <= found.high


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({}, "Give the range that confirms"),
        ({"confirm_min": "5", "confirm_max": "1"}, "Swap its ends"),
        ({"confirm_min": "5", "falsify_max": "5"}, "overlap"),
        ({"confirm_min": "5,5"}, "confirm_min: Write a number"),
        ({"confirm_min": "5", "versus": "edit"}, "compared with itself"),
    ],
)
def test_a_claim_that_cannot_be_scored_is_refused(cells, expected):
    with pytest.raises(InputError, match=expected):
        Document(CLAIM | cells).parse(TypedClaim)


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (None, "3", "\N{EN DASH}"),
        (0.008612, "2", "0.0086"),
        (-0.001, "+.1", "0.0"),
        (-6.25, "+.2", "\N{MINUS SIGN}6.25"),
        (0.196, "2%", "20%"),
        (4.7e-5, "2", "4.7e\N{MINUS SIGN}5"),
        (1234.5, "3", "1,234"),
    ],
)
def test_numbers_are_written_plainly(value, style, text):
    assert number(value, style) == text


def test_one_arms_share_has_the_exact_interval():
    found, exact = (
        estimate([column(1, 1, 1, 0)], "mean", True),
        binomtest(3, 4).proportion_ci(),
    )
    assert (found.low, found.high) == pytest.approx((100 * exact.low, 100 * exact.high))


def costing(arm, counts):
    return [
        row.model_copy(update={"metrics": row.metrics | {"cost": count}, "weights": {"cost": per}})
        for row, (count, per) in zip(results(arm, len(counts)), counts, strict=True)
    ]


@pytest.mark.parametrize(
    ("base", "edit", "value", "standing"),
    [
        ([(6, 1)] * 4, [(6, 1)] * 3 + [(402, 0)], 100 * (140 - 6) / 6, "falsified"),
        ([(0, 1)] * 4, [(5, 1)] * 4, None, "falsified"),
        ([(0, 1)] * 4, [(0, 1)] * 4, 0, "confirmed"),
    ],
    ids=["thinks and never calls", "up from nothing", "stays at nothing"],
)
def test_a_change_in_percent(base, edit, value, standing):
    guard = claim(
        metric="cost",
        measure=Metric(name="cost", label="cost"),
        unit="percent",
        guard=True,
        confirm_max=10,
    )
    arms = {"base": costing(0, base), "edit": costing(4, edit), "ctrl": costing(0, base)}
    (found,) = judge(plan(4), [guard], arms).claims
    assert (found.measured and found.measured.value, found.standing) == (
        pytest.approx(value),
        standing,
    )


@pytest.mark.parametrize("tasks", [20, 120])
@pytest.mark.parametrize("percent", [False, True])
def test_a_difference_of_pooled_means_is_covered(tasks, percent):
    random, covered = np.random.RandomState(0), []
    for _ in range(3000):
        pers = random.randint(1, 30, (2, tasks))
        arms = [np.column_stack([per * random.lognormal(0, 0.5, tasks), per]) for per in pers]
        found = estimate(arms, "mean", False, percent)
        covered.append(found.low <= 0 <= found.high)
    assert np.mean(covered) >= 0.94


def test_tasks_that_all_tie_are_settled_by_the_number_that_is_given():
    needed = outcome(3, 3, 3, tasks=10).tasks_to_settle
    assert [outcome(3, 3, 3, tasks).verdict for tasks in (needed - 1, needed)] == [
        "inconclusive",
        "failed",
    ]
