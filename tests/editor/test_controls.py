import numpy as np
import pytest
import torch

from editor import InputError, Recipe, build, generate, on_top_of
from editor.behaviours import measure
from editor.choices import choice_scores
from editor.corpus import prepare
from editor.recipe import rescaled
from editor.sweep import sweep
from editor.transcripts import read_turns
from editor.weights import make_adapter, wanted_move
from ledger.presenters.cautions import cautions
from tests import tiny
from tests.editor.plain import merged, trace

ALL = tiny.RECIPE + "controls: {random: 2, placebo: {toward: mid, away_from: stop}, ungated: true}"


@pytest.fixture(scope="module")
def controlled(base, episodes):
    return build(base, recipe := Recipe.from_yaml(ALL), episodes), recipe


def test_every_control_pushes_as_hard_as_the_edit_in_another_direction(controlled):
    built, recipe = controlled
    neuron = built.statistics.neurons[1]
    arms = ("edit", "ctrl", "random-1", "random-2", "placebo")
    moves = np.stack([wanted_move(recipe, built.statistics, arm, neuron) for arm in arms])
    np.testing.assert_allclose(np.linalg.norm(moves, axis=1), np.linalg.norm(moves[0]), rtol=1e-6)
    assert np.abs(np.corrcoef(moves) - np.eye(5)).max() < 0.7
    assert np.corrcoef(moves[4], built.statistics.directions["placebo"][1])[0, 1] == pytest.approx(
        1
    )


def test_the_ungated_arm_writes_the_same_at_positives_and_also_elsewhere(
    tiny_folder, corpus, controlled
):
    built, _ = controlled
    part, wanted = corpus.part("calibration"), 0.5 * built.statistics.directions["end"][0]
    opened, zero = (
        np.concatenate([trace(model, e.rendered.ids)["output"][0] for e in part])
        for model in (merged(tiny_folder, built.adapters[arm]) for arm in ("ungated", "zero"))
    )
    stop, mid = (np.concatenate([e.samples[name] for e in part]) for name in ("stop", "mid"))
    np.testing.assert_allclose((opened - zero)[stop].mean(0), wanted, atol=1e-4)
    assert np.linalg.norm((opened - zero)[mid].mean(0)) > 0.3 * np.linalg.norm(wanted)


def test_the_bracket_check_warns_of_a_gate_that_has_seen_only_full_stops(base, episodes, built):
    narrow = tiny.RECIPE.replace(
        "gate: {fires_on: [stop], silent_on: [mid]}",
        (
            "  soon: {in: answer, sentence_end: true, depth: {max: 15}}\n"
            "  late: {in: answer, sentence_end: true, depth: {min: 25}}\n"
            "gate: {fires_on: late, silent_on: soon, min_auc: 0.5, min_firing: 0.01}"
        ),
    )
    evidence = build(base, recipe := Recipe.from_yaml(narrow), episodes).evidence
    assert (
        built.evidence.pretest.brackets[0].held_out < 0.05 < evidence.pretest.brackets[0].held_out
    )
    assert any("does not bracket held-out" in caution for caution in cautions(recipe, evidence))


def test_a_sweep_matches_a_plain_loop_on_the_calibration_episodes(
    tiny_folder, base, recipe, corpus, built
):
    found = sweep(base, recipe, corpus, [2, 0.5], {})
    doubled = make_adapter(Recipe.from_yaml(rescaled(tiny.RECIPE, 2)), built.statistics, "ctrl")
    before, after = (
        np.concatenate(
            [
                trace(model, e.rendered.ids)["logp"][e.masks["stop"], 2]
                for e in corpus.part("calibration")
            ]
        )
        for model in (merged(tiny_folder), merged(tiny_folder, doubled))
    )
    low, high = found.points
    assert (high.doses, high.effect["ctrl"].value) == (
        {"end": 1},
        pytest.approx((after - before).mean(), abs=1e-4),
    )
    limits = (0, low.damage["edit"].value, 9)
    assert [found.best(limit) for limit in limits] == [None, low, high]


def test_rescaling_changes_the_doses_and_nothing_else():
    text = f"# café ✓\n{tiny.RECIPE}# dose: 0.5\n"
    assert rescaled(text, 0.3) == text.replace("dose: 0.5}", "dose: 0.15}")


def test_sampling_follows_the_models_odds_and_only_its_own_seed(tiny_folder, base, built):
    prompt = base.chat.prompt("rain")
    odds = merged(tiny_folder)(torch.tensor([prompt])).logits[0, -1].div(0.3).softmax(-1)
    said = [
        a.text for a in generate(base, {"base": None}, [prompt] * 2000, 1, temperature=0.3)["base"]
    ]
    likeliest = base.chat.decode([int(odds.argmax())])
    same_text = [token for token in range(len(odds) - 1) if base.chat.decode([token]) == likeliest]
    assert said.count(likeliest) / 2000 == pytest.approx(float(odds[same_text].sum()), abs=0.03)
    arms = {"edit": built.adapters["edit"], "a": None, "b": None}
    seeds = {"edit": [1, 2], "a": [3, 7], "b": [3, 8]}
    found = generate(
        base, arms, [base.chat.prompt("moss and fern"), prompt], 12, temperature=1, seeds=seeds
    )
    assert found["a"][0] == found["b"][0]
    assert found["a"][1] != found["b"][1]
    assert (
        found["a"][1]
        == generate(base, {"a": None}, [prompt], 12, temperature=1, seeds={"a": [7]})["a"][0]
    )


def test_choices_are_scored_by_their_whole_log_probability(tiny_folder, base, built):
    prompt, choices = base.chat.prompt("rain."), ["moss. fern", "bell"]
    (found,) = choice_scores(base, {"edit": built.adapters["edit"]}, [prompt], [choices])["edit"]
    for choice, value in zip(choices, found, strict=True):
        ids = prompt + base.chat.encode(choice)
        logp = trace(merged(tiny_folder, built.adapters["edit"]), ids)["logp"]
        assert value == pytest.approx(
            sum(logp[n - 1, ids[n]] for n in range(len(prompt), len(ids))), abs=1e-3
        )


def test_an_edit_on_a_champion_avoids_its_neurons_and_stacks_only_on_it(
    base, recipe, episodes, built
):
    first = built.adapters["edit"]
    with on_top_of(base, first) as champion:
        second = build(champion, recipe, prepare(recipe, episodes, base.chat))
    taken = [{(n.layer, n.index) for n in found.statistics.neurons} for found in (built, second)]
    assert not taken[0] & taken[1]
    assert first.stacked(second.adapters["edit"]).rank == 2
    with pytest.raises(InputError, match="not built on this champion"):
        first.stacked(built.adapters["ctrl"])
    with pytest.raises(InputError, match="exact only on its own base"):
        generate(base, {"edit": second.adapters["edit"]}, [[0]], 1)


def test_behaviours_are_read_off_a_transcript(base):
    recipe = Recipe.from_yaml(tiny.WITH_BEHAVIOURS)
    messages = tiny.agent_run((2, "read"), (9, "read"), (8, "edit"), (9, "read"))
    messages.append(
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "rain"},
                {"type": "text", "text": "Done."},
            ],
        }
    )
    assert measure(recipe, read_turns(messages), base.chat) == {
        "thought_tokens": (29, 4),
        "first_edit": (3, 1),
        "edit_after_long": (1, 2),
    }
    assert measure(recipe, read_turns(tiny.agent_run((2, "read"))), base.chat)["first_edit"][1] == 0
