"""The teacher-forced pass: every arm against the base, position by position."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from editor.adapter import Adapter
from editor.base import Base, by_length, hooks
from editor.engine import applied, refuse_overflow
from editor.positions import Labelled, padded
from editor.progress import Tick
from editor.recipe import BASE
from editor.statistics import Floats, Neuron

LOGITS_AT_ONCE = 6_000_000


@dataclass(frozen=True)
class Scores:
    """One arm on one episode. The first dimension of each is the position."""

    top: NDArray[np.int64]
    kl: Floats
    """KL(base ‖ arm), in nats."""
    watched: Floats
    """[position, token]: log-probabilities."""
    gate: Floats
    """[position, neuron]: the new gate rows' products. A neuron fires where this is above 0."""
    new: Floats
    """[position, neuron]: the activations of the new neurons."""
    old: Floats
    """[position, neuron]: what the replaced neurons would have given."""


def score(
    base: Base,
    adapters: dict[str, Adapter],
    neurons: list[Neuron],
    episodes: list[Labelled],
    watched: list[int],
    tick: Tick,
) -> Iterator[tuple[Labelled, dict[str, Scores]]]:
    arms: dict[str, Adapter | None] = {BASE: None, **adapters}
    done, total = 0, sum(map(len, episodes)) * (len(arms) + 1)
    for batch in by_length(episodes, [len(episode) for episode in episodes]):
        ids = base.pad([episode.rendered.ids for episode in batch])
        real = base.tensor(padded((np.ones(len(e), bool) for e in batch), ids.shape[1]))
        hidden, readings = {}, {}
        for arm, adapter in arms.items():
            with applied(base, adapter):
                hidden[arm], readings[arm] = (t[real] for t in read_neurons(base, neurons, ids))
            done += sum(map(len, batch))
            tick(done / total)
        compared = _compare(base, hidden, watched)
        done += sum(map(len, batch))
        start = 0
        for episode in batch:
            rows = slice(start, start + len(episode))
            start = rows.stop
            yield (
                episode,
                {
                    arm: Scores(
                        *(
                            t[rows].cpu().numpy()
                            for t in (*compared[arm], *readings[arm].unbind(-1))
                        )
                    )
                    for arm in arms
                },
            )


def read_neurons(base: Base, neurons: list[Neuron], ids: Tensor) -> tuple[Tensor, Tensor]:
    """The hidden state, and [position, neuron, 3]: each neuron as read inside this very pass."""
    readings = torch.empty(ids.numel(), len(neurons), 3, device=base.device)

    def read(column: int, neuron: Neuron, _: Any, args: tuple[Tensor]) -> None:
        rows = np.stack([neuron.gate_row, neuron.up_row, neuron.old_gate_row, neuron.old_up_row])
        gate, up, old_gate, old_up = base.tensor(rows) @ args[0].flatten(0, 1).float().T
        found = [gate, base.activation(gate, up), base.activation(old_gate, old_up)]
        readings[:, column] = torch.stack(found, dim=-1)

    with hooks() as handles:
        for column, neuron in enumerate(neurons):
            mlp = base.module(base.family.mlp_path(neuron.layer))
            handles.append(mlp.register_forward_pre_hook(partial(read, column, neuron)))
        return base.hidden(ids), readings


@torch.inference_mode()
def _compare(base: Base, hidden: dict[str, Tensor], watched: list[int]) -> dict[str, list[Tensor]]:
    """By arm: the top token, KL and watched log-probabilities. Logits exist a chunk at a time."""
    chunk = max(1, LOGITS_AT_ONCE // base.model.config.vocab_size)
    count = len(hidden[BASE])
    # Made up front: small results kept between large temporaries would fragment the heap.
    empty = partial(torch.empty, count, device=base.device)
    found = {arm: [empty(dtype=torch.int64), empty(), empty(len(watched))] for arm in hidden}
    for start in range(0, count, chunk):
        rows = slice(start, start + chunk)
        for arm, (top, kl, seen) in found.items():
            logp = base.logits(hidden[arm][rows]).log_softmax(-1)
            if arm == BASE:
                base_logp, base_p = logp.clone(), logp.exp()
            top[rows], seen[rows] = logp.argmax(-1), logp[:, watched]
            kl[rows] = logp.sub_(base_logp).mul_(base_p).sum(-1).neg().clamp(min=0)
    refuse_overflow(torch.stack([kl.isfinite().all() for _, kl, _ in found.values()]), list(found))
    return found
