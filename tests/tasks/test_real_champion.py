"""Two edits of the real model, promoted in turn, and their champion in stock PEFT."""

import json

import numpy as np
import torch
from peft import PeftModel

from editor import Adapter, Base, Recipe, applied, example, on_top_of, read_episodes
from editor.corpus import prepare
from ledger import champions, materials, reviews
from ledger.dossier import Dossier
from ledger.exports import champion_files
from ledger.folders import with_manifest, write_folder
from tests import cast, tiny
from tests.editor.plain import merged

HEAD = f"""
kind: gated_write
model: {example.MODEL}
episodes: some
precision: fp32
sampling: {{max_tokens: 170}}
positions:
  late_stop: {{in: answer, depth: {{min: 70}}, sentence_end: true}}
  early: {{in: answer, depth: {{max: 30}}}}
  mid: {{in: answer, depth: {{min: 50}}, sentence_end: false}}
  opening: {{in: answer, depth: {{max: 3}}}}
"""
RECIPES = [
    HEAD
    + "gate: {fires_on: late_stop, silent_on: [early, mid]}\n"
    + "writes: [{toward: late_stop, away_from: mid, dose: 0.03}]",
    HEAD
    + "gate: {fires_on: opening, silent_on: [mid, late_stop]}\n"
    + "writes: [{toward: opening, away_from: mid, dose: 0.03}]",
]


def test_the_champion_in_stock_peft_is_the_screened_arm_and_both_gates_still_fire(
    author, reviewer, tmp_path
):
    data = tiny.jsonl(
        map(json.loads, example.EPISODES.read_text(encoding="utf-8").splitlines()[:64:4])
    )
    materials.add_dataset(author, "some", data)
    materials.add_evaluation_set(author, "tiny", tiny.prompts(), max_tokens=6, min_tokens=1)
    dossiers = []
    for recipe in RECIPES:
        entry = cast.screened(author, recipe=recipe)
        reviews.review(reviewer, entry, "passed", "What is tested here is the stack.")
        generation = champions.promote(reviewer, entry)
        dossiers.append(Dossier(entry))
    write_folder(with_manifest(champion_files(generation)), tmp_path / "champion")
    stock = PeftModel.from_pretrained(merged(example.MODEL), tmp_path / "champion")

    base, second = Base.load(example.MODEL, "fp32", "cpu"), dossiers[1]
    held_out = prepare(Recipe.from_yaml(RECIPES[0]), read_episodes(data), base.chat).part(
        "held_out"
    )
    ids = torch.from_numpy(held_out[0].rendered.ids)[None]
    with (
        on_top_of(base, champions.adapter_of(second.sealed.base.champion)) as champion,
        torch.inference_mode(),
    ):
        without = base.model(ids).logits
        with applied(champion, Adapter.from_files(second.arm_files("edit"))):
            screened = base.model(ids).logits
    with torch.inference_mode():
        torch.testing.assert_close(stock(ids).logits, screened, atol=0.01, rtol=0)
        asked = torch.tensor([base.chat.prompt("What of rain?")])
        said = stock.generate(input_ids=asked, max_new_tokens=6)[0, asked.shape[1] :]
    assert (screened - without).abs().max() > 0.5
    assert base.chat.decode(said) == second.results["edit"][0].text

    products = {layer: [] for layer in range(30)}
    for layer, block in enumerate(stock.base_model.model.model.layers):
        block.mlp.gate_proj.register_forward_hook(
            lambda _, __, out, kept=products[layer]: kept.append(out[0])
        )
    with torch.inference_mode():
        for episode in held_out:
            stock(torch.from_numpy(episode.rendered.ids)[None])
    for dossier in dossiers:
        used = [fit for fit in dossier.evidence.fit.gates if not fit.skipped]
        fired = np.stack(
            [torch.cat(products[fit.layer])[:, fit.neuron] > 0 for fit in used], axis=1
        )
        gate = dossier.recipe.gate
        fires, silent = (
            np.concatenate([e.any_of(names) for e in held_out])
            for names in (gate.fires_on, gate.silent_on)
        )
        assert fired[fires].mean() > 0.8
        assert fired[silent].mean() < 0.1
