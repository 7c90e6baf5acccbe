import numpy as np
import pytest
from scipy.stats import binomtest

from editor.documents import Document
from editor.errors import InputError
from editor.evidence import Answer
from editor.prompts import Prompt
from ledger.metrics import METRICS, TaskResult, score
from ledger.paired import estimate, paired_gain
from ledger.predictions import Claim
from ledger.sealed import FileReference, SealedPlan
from ledger.templatetags.figures import number
from ledger.verdicts import judge

CLAIM = {"arm": "edit", "metric": "clean_ending", "versus": "base"}


def pair(won, lost, tasks):
    index = np.arange(tasks)
    return (index < won).astype(float), ((index >= won) & (index < won + lost)).astype(float)


def results(hits, tasks):
    return [
        TaskResult(task=str(n), prompt="", text="", metrics=dict.fromkeys(METRICS, n < hits))
        for n in range(tasks)
    ]


def plan(tasks):
    file = FileReference(name="set", sha256="")
    return SealedPlan(
        evaluation_set=file, max_tokens=9, min_tokens=1, thinking=False, tasks=tasks, excluded=[],
        metric="clean_ending", smallest_gain=10, controls=["ctrl"],
    )  # fmt: skip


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
    assert estimate(np.full(9, 256.0), None, "mean", share=False).low is None


@pytest.mark.parametrize(("win", "lose"), [(0.02, 0.02), (0.2, 0.05), (0.8, 0.01)])
def test_the_interval_covers_at_twenty_tasks(win, lose):
    draws = np.random.RandomState(0).multinomial(20, [win, lose, 1 - win - lose], 2000)
    gains = [paired_gain(*pair(won, lost, 20)) for won, lost, _ in draws]
    assert np.mean([gain.low <= 100 * (win - lose) <= gain.high for gain in gains]) >= 0.94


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
    scores = outcome(0, 11, 0, 20, [Claim(**CLAIM, **bounds) for bounds in ranges]).claims
    assert [found.standing for found in scores] == ["confirmed", "falsified", "undecided"]


def test_a_median_is_compared_with_a_median():
    found = estimate(np.array([1.0, 2, 90] * 4), np.full(12, 5.0), "median", share=False)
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
        Document(CLAIM | cells).parse(Claim)


@pytest.mark.parametrize(
    ("text", "tokens", "ended", "clean"),
    [
        ("Done.", 50, True, 1),
        ("Done.", 49, True, 0),
        ("Done.", 256, False, 0),
        ("Then:", 80, True, 0),
    ],
)
def test_a_clean_ending(text, tokens, ended, clean):
    answer = Answer(text=text, tokens=tokens, ended=ended, degenerate="")
    assert score(Prompt("t", "p"), answer, 50).metrics["clean_ending"] == clean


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
        estimate(np.array([1.0, 1, 1, 0]), None, "mean", True),
        binomtest(3, 4).proportion_ci(),
    )
    assert (found.low, found.high) == pytest.approx((100 * exact.low, 100 * exact.high))
