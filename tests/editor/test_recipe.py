import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editor import InputError, Recipe, example
from editor.describe import describe
from tests.tiny import RECIPE, TWO_GATES


def refusal(text):
    with pytest.raises(InputError) as caught:
        Recipe.from_yaml(text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "fires_on",
            "fire_on",
            "line 9, gate.fire_on: There is no such key. Did you mean 'fires_on'?",
        ),
        (
            "positions:",
            "Positions:",
            "line 4, Positions: There is no such key. Did you mean 'positions'?",
        ),
        (
            "[stop]",
            "[stpo]",
            "line 9, gate.fires_on: There is no class called 'stpo'. Did you mean 'stop'?",
        ),
        ("dose: 0.5", "dose: true", "line 11, writes[1].dose: Write a number"),
        ("dose: 0.5", "dose: .nan", "line 11, writes[1].dose"),
        ("dose: 0.5", "dose: 0,5", "line 11, writes[1].5: There is no such key"),
        ("dose: 0.5", "dose: 0", "Every dose is 0"),
        (", dose: 0.5", "", "line 11, writes[1].dose: This is required"),
        ("away_from: went_on", "away_from: end", "toward and away_from are the same"),
        ("[mid]", "[mid, stop]", "'stop' is under fires_on as well"),
        ("last: true", "depth: {min: 9, max: 2}", "line 7, positions.end.depth: min (9) is above"),
        ("model: tiny", "model: a\nmodel: b", "line 3, model: This key is given twice"),
        ("  mid:", "\tmid:", "line 6: This is not valid YAML"),
        (
            "writes:",
            "arms: {ctrl: {end: 1}}\nwrites:",
            "arms.ctrl: This name is kept for a standard arm",
        ),
        (
            "writes:",
            "arms: {low: {ned: 1}}\nwrites:",
            "arms.low.ned: There is no write called 'ned'",
        ),
        ("writes:", "arms: {../x: {end: 1}}\nwrites:", "cannot be a name"),
    ],
)
def test_a_fault_is_named_by_line_and_field(old, new, expected):
    assert expected in refusal(RECIPE.replace(old, new))


def test_with_several_gates_each_write_names_its_own():
    assert "Say which gate writes this: ends, asks" in refusal(
        TWO_GATES.replace("gate: asks, ", "")
    )


def test_an_arm_leaves_the_writes_that_it_does_not_name_at_zero():
    doses = Recipe.from_yaml(TWO_GATES).doses
    assert doses["only_end"] == {"end": 0.25, "stop": 0, "mid": 0}
    assert doses["ctrl"] == doses["edit"] == {"end": 0.5, "stop": -0.2, "mid": 0.1}
    assert set(doses["zero"].values()) == {0}


def test_numbers_mean_what_they_look_like():
    text = RECIPE.replace("0.5", "5e-2").replace("last: true", "depth: {min: 010}")
    recipe = Recipe.from_yaml(text)
    assert (recipe.writes[0].dose, recipe.positions["end"].depth.min) == (0.05, 10)


def test_a_python_tag_is_never_evaluated(tmp_path):
    target = tmp_path / "made"
    tag = f"model: !!python/object/apply:os.mkdir ['{target}']"
    assert "line 2, model" in refusal(RECIPE.replace("model: tiny", tag))
    assert not target.exists()


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 13 + "]" * 13,
        "a: &a [*a]",
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
        "#" * 70_000,
    ],
    ids=["nesting", "cycle", "aliases", "size"],
)
def test_text_past_a_limit_is_refused(text):
    assert "limit" in refusal(text)


@given(st.integers(0, len(TWO_GATES)), st.integers(0, 12), st.text(max_size=6))
def test_any_slip_of_the_hand_gives_a_recipe_or_a_message(at, lost, typed):
    try:
        outcome = describe(Recipe.from_yaml(TWO_GATES[:at] + typed + TWO_GATES[at + lost :]))
    except InputError as error:
        outcome = error.problems
    assert outcome


def test_the_example_is_described_in_words():
    words = describe(Recipe.from_yaml(example.RECIPE.read_text()))
    assert "late_stop (answer tokens at depth 100 or more that end a sentence)" in words[0]


def test_the_schema_and_readers_load_no_torch():
    program = "import sys; from editor import Recipe, read_episodes, Adapter\n"
    program += "print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
