"""From a capture to statistics: which layers are used, with which neurons, and why not the rest."""

from collections import Counter
from dataclasses import asdict

import torch
from torch import Tensor

from editor.base import Base
from editor.capture import Captured, capture
from editor.corpus import Corpus
from editor.errors import InputError, Problem
from editor.evidence import Fit, GateFit
from editor.probe import Calibrated, calibrate
from editor.progress import Tick, silent
from editor.recipe import Gate, Recipe
from editor.statistics import Floats, Header, Neuron, Statistics, statistics_key

MIN_GBAR = 0.5
MAX_OVERSHOOT = 16.0
"""No calibration position may be moved by more than this many times `v`."""


@torch.inference_mode()
def fit_statistics(base: Base, recipe: Recipe, corpus: Corpus, tick: Tick = silent) -> Statistics:
    for name, gate in recipe.gates.items():
        if gate.layers.min >= base.identity.layers:
            message = f"The model's layers are 0 to {base.identity.layers - 1}. Choose among them."
            raise InputError(Problem(message, ".".join((*recipe.gate_field(name), "layers"))))
    captured = capture(base, recipe, corpus, tick)
    free = [
        iter(usage.cheapest(len(recipe.gates), base.taken.get(layer, [])))
        for layer, usage in enumerate(captured.usage)
    ]
    fits, neurons = [], []
    for name, gate in recipe.gates.items():
        for layer, calibrated in _calibrate(base, captured, name).items():
            measured = {k: v for k, v in asdict(calibrated).items() if not k.endswith("_row")}
            if reason := why_skipped(gate, calibrated):
                fits.append(GateFit(gate=name, layer=layer, skipped=reason, **measured))
                continue
            index = next(free[layer])
            kept = min(1.0, MAX_OVERSHOOT * calibrated.gbar / calibrated.peak)
            fits.append(GateFit(gate=name, layer=layer, neuron=index, kept=kept, **measured))
            neurons.append(_neuron(base, fits[-1], index, calibrated))
        _refuse_if_all_skipped(recipe, name, [fit for fit in fits if fit.gate == name])
    directions = captured.directions
    header = Header(
        key=statistics_key(recipe, base.identity, corpus.hash),
        base=base.identity,
        family=base.family,
        mlp_width=len(base.weight(0, "gate")),
        fit=Fit(
            gates=fits,
            directions=directions.fits(),
            pairs=directions.pairs(),
            residual_norm=directions.residual_norm(),
        ),
    )
    return Statistics(header, neurons, {n: _floats(d) for n, d in directions.vectors().items()})


def why_skipped(gate: Gate, calibrated: Calibrated) -> str:
    if calibrated.auc < gate.min_auc:
        return f"its AUC is under {gate.min_auc:g}"
    if calibrated.firing < gate.min_firing:
        return f"it fires on under {gate.min_firing:.0%} of positives"
    if calibrated.gbar < MIN_GBAR:
        return "it barely opens on positives"
    return ""


def _calibrate(base: Base, captured: Captured, name: str) -> dict[int, Calibrated]:
    gate = captured.gates[name]
    positive, quiet = gate.labels()
    rate = gate.gate.false_fire_rate
    return {
        layer: calibrate(
            probe.cpu(), torch.cat(gate.readings[layer]), positive, quiet, rate, base.activation
        )
        for layer, probe in gate.probes.items()
    }


def _neuron(base: Base, fit: GateFit, index: int, calibrated: Calibrated) -> Neuron:
    return Neuron(
        gate=fit.gate,
        layer=fit.layer,
        index=index,
        gate_row=_floats(calibrated.gate_row),
        up_row=_floats(calibrated.up_row),
        old_gate_row=_floats(base.weight(fit.layer, "gate")[index]),
        old_up_row=_floats(base.weight(fit.layer, "up")[index]),
        old_column=_floats(base.weight(fit.layer, "down")[:, index]),
        column_scale=_floats(torch.full((base.identity.width,), fit.kept / fit.gbar)),
        open_scale=_floats(torch.full((base.identity.width,), fit.kept / fit.open_gbar)),
    )


def _floats(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy().copy()


def _refuse_if_all_skipped(recipe: Recipe, name: str, fits: list[GateFit]) -> None:
    if all(fit.skipped for fit in fits):
        reasons = Counter(fit.skipped for fit in fits).most_common()
        message = (
            f"Every layer was skipped: {'; '.join(f'{n} because {why}' for why, n in reasons)}. "
            f"The best AUC was {max(fit.auc for fit in fits):.2f} and the best firing rate "
            f"{max(fit.firing for fit in fits):.0%}. Choose classes that differ more clearly, "
            "raise false_fire_rate, or add episodes."
        )
        raise InputError(Problem(message, ".".join(recipe.gate_field(name))))
