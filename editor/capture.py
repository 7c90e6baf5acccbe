"""The capture pass. Each episode goes through the model once, and only what is needed is kept."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from editor.base import Base, by_length, hooks
from editor.corpus import Corpus
from editor.directions import Directions
from editor.errors import InputError
from editor.neurons import Usage
from editor.positions import Labelled, Mask, padded, seeded, thin
from editor.probe import MAX_ROWS, fit_probe
from editor.progress import Tick
from editor.recipe import Gate, Recipe


class GateCapture:
    """Keeps a gate's fit rows, and then its probes' readings on the calibration episodes."""

    def __init__(self, base: Base, gate: Gate, fit: list[Labelled], seed: int) -> None:
        self.base, self.gate = base, gate
        self.layers = [layer for layer in range(base.identity.layers) if gate.layers.holds(layer)]
        self.chosen = _choose_rows(gate, fit, seed)
        count = sum(int(mask.sum()) for mask in self.chosen.values())
        self.rows = {
            layer: torch.empty(count, base.identity.width, dtype=base.model.dtype)
            for layer in self.layers
        }
        self.probes: dict[int, Tensor] = {}
        self.readings: dict[int, list[Tensor]] = {layer: [] for layer in self.layers}
        self.positive: list[Mask] = []
        self.silent: list[Mask] = []

    def begin(self, batch: list[Labelled], time: int) -> None:
        self.start = sum(map(len, self.positive))
        wanted = [self.chosen.get(episode, np.ones(len(episode), bool)) for episode in batch]
        self.wanted = self.base.tensor(np.flatnonzero(padded(wanted, time)))
        for episode, mask in zip(batch, wanted, strict=True):
            self.positive.append(episode.sample_of(self.gate.fires_on)[mask])
            self.silent.append(np.stack([episode.samples[n][mask] for n in self.gate.silent_on]))

    def add(self, layer: int, inputs: Tensor) -> None:
        if layer in self.rows:
            self.rows[layer][self.start : self.start + len(self.wanted)] = inputs[self.wanted]
        elif layer in self.probes:
            self.readings[layer].append((inputs[self.wanted].float() @ self.probes[layer].T).cpu())

    def fit(self) -> None:
        positive = self.labels()[0].to(self.base.device)
        for layer in self.layers:
            self.probes[layer] = fit_probe(self.rows.pop(layer).to(self.base.device), positive)
        self.positive, self.silent = [], []

    def labels(self) -> tuple[Tensor, Tensor]:
        """Which positions kept so far are sampled positives, and which negatives, by class."""
        positive, silent = np.concatenate(self.positive), np.concatenate(self.silent, axis=1)
        return torch.from_numpy(positive), torch.from_numpy(silent)


def _choose_rows(gate: Gate, fit: list[Labelled], seed: int) -> dict[Labelled, Mask]:
    """At most MAX_ROWS in all. The scarcer side keeps up to half, and the other takes the rest."""
    sides = [
        np.concatenate([episode.sample_of(names) for episode in fit])
        for names in (gate.fires_on, gate.silent_on)
    ]
    scarce, common = sorted(sides, key=np.count_nonzero)
    random = seeded(seed, "rows")
    chosen = thin(scarce, MAX_ROWS // 2, random)
    chosen |= thin(common, MAX_ROWS - int(chosen.sum()), random)
    return dict(zip(fit, np.split(chosen, np.cumsum([len(e) for e in fit])[:-1]), strict=True))


@dataclass(frozen=True)
class Captured:
    gates: dict[str, GateCapture]
    directions: Directions
    usage: list[Usage]


@torch.inference_mode()
def capture(base: Base, recipe: Recipe, corpus: Corpus, tick: Tick) -> Captured:
    """Fit episodes go first, so that calibration keeps two numbers a position and no vectors."""
    episodes = corpus.part("fit", "calibration")
    captured = Captured(
        gates={
            name: GateCapture(base, gate, corpus.part("fit"), recipe.sampling.seed)
            for name, gate in recipe.gates.items()
        },
        directions=Directions(base, recipe.contrasts, episodes),
        usage=[Usage(base.weight(layer, "down")) for layer in range(base.identity.layers)],
    )
    done, total = 0, sum(map(len, episodes))
    for part in (corpus.part("fit"), corpus.part("calibration")):
        for batch in by_length(part, [len(episode) for episode in part]):
            _read_batch(base, batch, captured)
            done += sum(map(len, batch))
            tick(done / total)
        if part[0].part == "fit":
            for gate in captured.gates.values():
                gate.fit()
    return captured


def _read_batch(base: Base, batch: list[Labelled], captured: Captured) -> None:
    ids = base.pad([episode.rendered.ids for episode in batch])
    captured.directions.begin(batch, ids.shape[1])
    for gate in captured.gates.values():
        gate.begin(batch, ids.shape[1])

    def on_input(layer: int, _: Any, args: tuple[Tensor]) -> None:
        for gate in captured.gates.values():
            gate.add(layer, args[0].flatten(0, 1))

    def on_activations(layer: int, _: Any, args: tuple[Tensor]) -> None:
        for row, episode in zip(args[0], batch, strict=True):
            captured.usage[layer].add(row[: len(episode)])

    def on_residual(layer: int, _: Any, __: Any, output: Tensor) -> None:
        captured.directions.add(layer, output.flatten(0, 1))

    with hooks() as handles:
        for layer in range(base.identity.layers):
            mlp = base.module(base.family.mlp_path(layer))
            down = base.module(base.family.path(layer, "down"))
            block = base.module(base.family.layer_path(layer))
            handles += [
                mlp.register_forward_pre_hook(partial(on_input, layer)),
                down.register_forward_pre_hook(partial(on_activations, layer)),
                block.register_forward_hook(partial(on_residual, layer)),
            ]
        if not base.hidden(ids).isfinite().all():
            raise InputError(
                "The unedited model's activations are not finite. Its weights are broken."
            )
