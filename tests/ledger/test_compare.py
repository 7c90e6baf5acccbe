import io
import json

import pytest
from django.core.management import CommandError, call_command


@pytest.fixture
def compare(tmp_path):
    """No database is open, so a command that needed the ledger would fail."""

    def run(base, edit, *options):
        (tmp_path / "base").write_text(base, encoding="utf-8")
        (tmp_path / "edit").write_text(edit, encoding="utf-8")
        out = io.StringIO()
        call_command("compare", tmp_path / "base", tmp_path / "edit", *options, stdout=out)
        return json.loads(out.getvalue()) if "--json" in options else out.getvalue()

    return run


def table(results, words=("FALSE", "TRUE"), delimiter=","):
    rows = [("task", "passed"), *((f"t{n}", words[int(r)]) for n, r in enumerate(results))]
    return "\n".join(map(delimiter.join, rows))


def test_the_figures_match_a_calculation_by_hand_in_any_locale(compare):
    base, edit = "0000011100", "1111101100"
    found = compare(table(base), table(edit), "--json")
    assert (found["tasks"], found["won"], found["lost"]) == (10, 5, 1)
    assert (found["gain"], found["unit"]) == (pytest.approx(40), "percentage points")
    assert found["p"] == pytest.approx(2 * (1 + 6) / 2**6)
    # Bonett and Price: 6 won and 2 lost of 12.
    half = 195.9964 * ((8 / 12 - (4 / 12) ** 2) / 12) ** 0.5
    assert (found["low"], found["high"]) == pytest.approx(
        (100 / 3 - half, 100 / 3 + half), abs=1e-4
    )
    german = (table(results, ("FALSCH", "WAHR"), ";") for results in (base, edit))
    assert compare(*german, "--json") == found


def test_repeats_are_averaged_within_a_task_first(compare):
    edit = "task,seed,score\na,1,1\na,2,1\na,3,1\na,4,0\nb,1,0"
    found = compare("task,score\nb,0\na,0", edit, "--json")
    assert (found["tasks"], found["gain"]) == (2, 37.5)


def test_other_scores_keep_their_own_unit(compare):
    base, edit = "task,passed,tokens\na,1,100\nb,1,50", "task,passed,tokens\na,1,70\nb,1,40"
    assert "Gain: -20 score units" in compare(base, edit, "--score", "tokens")


def test_a_single_repeat_above_one_is_not_a_share(compare):
    found = compare("task,score\na,1", "task,seed,score\na,1,0\na,2,2", "--json")
    assert found["unit"] == "score units"
    assert "same scale" in found["warnings"][0]


def test_tasks_that_are_left_out_or_counted_once_are_reported(compare):
    base, edit = "task,passed\na,0\na,0\nb,1\nc,", '{"a": true, "c": true, "d": null}'
    found = compare(base, edit, "--json")
    lists = ("duplicates", "unmatched", "never_run")
    assert (found["tasks"], found["base"]["mean"]) == (1, 0)
    assert [found["base"][name] for name in lists] == [["a"], ["b"], ["c"]]
    assert [found["edit"][name] for name in lists] == [[], ["c"], ["d"]]
    text = compare(base, edit)
    assert "+100.00 percentage points" in text
    for line in ("counted once: a", "unmatched, left out: b", "never run, left out: d"):
        assert line in text


def harness(**more):
    return json.dumps({"doc_id": 0, "resps": [], "metrics": ["acc"], "acc": 1} | more)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("task,acc\na,1", "task,tokens\na,1"), "scored by 'acc' and the edit by 'tokens'"),
        (("task,acc\na,1", "task,acc\nb,1"), "No task has a result in both.*'a'.*'b'"),
        (("task,x,y\na,1,1", "task,x\na,1"), "base: .*--score 'x' or 'y'"),
        (("task,acc\na,1", "task,acc\na,?"), "edit: line 2, acc"),
        (('{"a": 1}', '{"a": 1}', "--score", "cost"), "Neither file has a column 'cost'"),
        ((harness(doc_hash="x"), harness(doc_hash="y")), "different question"),
        ((harness(filter="strict"), harness(filter="loose")), "scored by 'acc,strict'"),
    ],
)
def test_files_that_do_not_pair_are_refused(compare, arguments, message):
    with pytest.raises(CommandError, match=message):
        compare(*arguments)
