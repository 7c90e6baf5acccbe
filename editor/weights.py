"""From statistics and doses to each arm's adapter.

Only elementwise float32 arithmetic happens here, so every machine gets the same bytes.
"""

from collections import Counter

import numpy as np

from editor.adapter import Adapter, Factors
from editor.controls import CONTROLS
from editor.recipe import UNGATED, Recipe
from editor.statistics import SHARPNESS, Floats, Neuron, Statistics


def wanted_move(recipe: Recipe, statistics: Statistics, arm: str, neuron: Neuron) -> Floats:
    """`v`: how far an average positive position should move the residual."""
    move = np.zeros_like(neuron.old_column)
    for write in recipe.writes:
        if recipe.gate_of(write) == neuron.gate:
            dose = np.float32(recipe.doses[arm][write.name])
            move = move + dose * statistics.directions[write.name][neuron.layer]
    if arm not in recipe.controls.counting:
        return move
    kind, _, seed = arm.partition("-")
    return CONTROLS[kind](move, neuron.layer, seed, statistics)


def new_column(recipe: Recipe, statistics: Statistics, arm: str, neuron: Neuron) -> Floats:
    scale = neuron.open_scale if arm == UNGATED else neuron.column_scale
    return wanted_move(recipe, statistics, arm, neuron) * scale


def make_adapter(recipe: Recipe, statistics: Statistics, arm: str) -> Adapter:
    """Each factor pair is a one-hot vector and `new - old`. Spare ranks stay zero."""
    header = statistics.header
    rank = max(Counter(neuron.layer for neuron in statistics.neurons).values())
    factors = {}
    for layer in sorted({neuron.layer for neuron in statistics.neurons}):
        one_hot = np.zeros((rank, header.mlp_width), np.float32)
        gate, up, down = np.zeros((3, rank, header.base.width), np.float32)
        for slot, neuron in enumerate(n for n in statistics.neurons if n.layer == layer):
            one_hot[slot, neuron.index] = 1
            # The ungated arm's gate reads the same constant as its up row.
            row = np.float32(SHARPNESS) * neuron.up_row if arm == UNGATED else neuron.gate_row
            gate[slot] = row - neuron.old_gate_row
            up[slot] = neuron.up_row - neuron.old_up_row
            down[slot] = new_column(recipe, statistics, arm, neuron) - neuron.old_column
        factors[header.family.path(layer, "gate")] = Factors(gate, one_hot.T)
        factors[header.family.path(layer, "up")] = Factors(up, one_hot.T)
        factors[header.family.path(layer, "down")] = Factors(one_hot, down.T)
    return Adapter(factors, header.base.source, header.base.revision, header.base.fingerprint)


def make_adapters(recipe: Recipe, statistics: Statistics) -> dict[str, Adapter]:
    return {arm: make_adapter(recipe, statistics, arm) for arm in recipe.doses}
