"""Running sums of one arm's pre-test scores by task, and the readings that they give."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch

from editor.evidence import (
    SHOULD_FIRE,
    SHOULD_NOT,
    Bracket,
    ClassReading,
    GateReading,
    GreedyReading,
    every,
)
from editor.intervals import mean_over_tasks, share_over_tasks
from editor.positions import Labelled, Mask, match
from editor.probe import auc
from editor.recipe import SPAN_KINDS, PositionClass, Recipe, SpanKind
from editor.rendering import Rendered
from editor.scoring import Scores
from editor.statistics import Floats, Neuron, Statistics


def groups(recipe: Recipe, episode: Labelled) -> dict[str, Mask]:
    """The recipe's classes, and those that every pre-test reports."""
    fire = episode.any_of(name for gate in recipe.gates.values() for name in gate.fires_on)
    quiet = episode.any_of(name for gate in recipe.gates.values() for name in gate.silent_on)
    kinds = {
        every(kind): match(PositionClass.model_validate({"in": kind}), episode.rendered)
        for kind in SPAN_KINDS
    }
    return {SHOULD_FIRE: fire, SHOULD_NOT: quiet & ~fire} | episode.masks | kinds


def _by_task() -> defaultdict[str, Any]:
    return defaultdict(float)


class ClassTally:
    def __init__(self) -> None:
        self.sums: dict[str, defaultdict[str, Any]] = defaultdict(_by_task)

    def add(self, task: str, masks: dict[str, Mask], arm: Scores, base: Scores) -> None:
        columns = [np.ones(len(arm.kl)), arm.top == base.top, arm.kl, arm.watched - base.watched]
        table = np.column_stack(columns)
        for name, mask in masks.items():
            self.sums[name][task] += table[mask].sum(0)

    def readings(self, watched: list[str]) -> dict[str, ClassReading]:
        readings = {}
        for name, by_task in self.sums.items():
            count, agreed, kl, *changes = np.array(list(by_task.values())).T
            if count.any():
                readings[name] = ClassReading(
                    agreement=share_over_tasks(agreed, count),
                    kl=mean_over_tasks(kl, count, floor=0),
                    watched={
                        token: mean_over_tasks(change, count)
                        for token, change in zip(watched, changes, strict=True)
                    },
                )
        return readings


class GreedyTally:
    """Would the arm's top token have closed a span that went on, and does it close real ends?"""

    def __init__(self, stop_tokens: list[int]) -> None:
        self.stop_tokens = stop_tokens
        self.sums: dict[SpanKind, defaultdict[str, Any]] = defaultdict(_by_task)

    def add(self, rendered: Rendered, arm: Scores) -> None:
        for span in rendered.spans:
            if span.kind == "answer":
                closers = self.stop_tokens
            elif span.kind == "thought" and span.closed and span.stop < len(rendered.ids):
                closers = [rendered.ids[span.stop]]
            else:
                continue
            closes = np.isin(arm.top[span.start : span.stop], closers)
            # A closing token can be an ordinary one, which the text itself has at that place.
            cuts = np.flatnonzero(
                closes[:-1] & ~np.isin(rendered.ids[span.start + 1 : span.stop], closers)
            )
            kept = (cuts[0] + 1) / len(closes) if len(cuts) else 1
            row = [1, len(cuts) > 0, kept, span.closed, span.closed and closes[-1]]
            self.sums[span.kind][rendered.task] += np.array(row, float)

    def readings(self) -> dict[SpanKind, GreedyReading]:
        readings = {}
        for kind, by_task in self.sums.items():
            spans, cut, kept, ends, still = np.array(list(by_task.values())).T
            readings[kind] = GreedyReading(
                cut=share_over_tasks(cut, spans),
                kept=mean_over_tasks(kept, spans, floor=0, ceiling=1),
                still_end=share_over_tasks(still, ends) if ends.any() else None,
            )
        return readings


class GateTally:
    def __init__(self, recipe: Recipe, neurons: list[Neuron]) -> None:
        self.recipe, self.neurons = recipe, neurons
        self.fired: dict[str, Any] = defaultdict(float)
        self.positions: dict[str, int] = defaultdict(int)
        self.sampled: dict[str, list[list[Floats]]] = {name: [[], []] for name in recipe.gates}
        self.at_positives: dict[str, Any] = defaultdict(float)
        self.positives: dict[str, int] = defaultdict(int)

    def add(self, episode: Labelled, masks: dict[str, Mask], arm: Scores) -> None:
        for name, mask in masks.items():
            self.fired[name] += (arm.gate[mask] > 0).sum(0)
            self.positions[name] += int(mask.sum())
        for name, gate in self.recipe.gates.items():
            for kept, classes in zip(
                self.sampled[name], (gate.fires_on, gate.silent_on), strict=True
            ):
                kept.append(arm.gate[episode.sample_of(classes)])
            positive = episode.any_of(gate.fires_on)
            self.at_positives[name] += np.stack([arm.new, arm.old])[:, positive].sum(1, dtype=float)
            self.positives[name] += int(positive.sum())

    def readings(self, writes: list[tuple[Floats, Floats]] | None) -> list[GateReading]:
        """`writes` has each neuron's wanted move and new column. The base has none."""
        sampled = {
            name: [torch.from_numpy(np.concatenate(side)) for side in sides]
            for name, sides in self.sampled.items()
        }
        readings = []
        for column, neuron in enumerate(self.neurons):
            cosine = ratio = None
            if writes and writes[column][0].any():
                wanted, new_column = writes[column]
                new, old = self.at_positives[neuron.gate][:, column] / self.positives[neuron.gate]
                moved = new * new_column - old * neuron.old_column
                ratio = float(np.linalg.norm(moved) / np.linalg.norm(wanted))
                cosine = float(moved @ wanted / (ratio * (wanted @ wanted))) if ratio else None
            reading = GateReading(
                gate=neuron.gate,
                layer=neuron.layer,
                auc=auc(*(side[:, column] for side in sampled[neuron.gate])),
                firing={n: self.fired[n][column] / of for n, of in self.positions.items() if of},
                move_cosine=cosine,
                move_ratio=ratio,
            )
            readings.append(reading)
        return readings


class BracketTally:
    """Does the text that a gate was calibrated on span the scores that live text gives it?"""

    def __init__(self, statistics: Statistics) -> None:
        used = [fit for fit in statistics.header.fit.gates if not fit.skipped]
        self.gates = np.array([fit.gate for fit in used])
        self.lowest, self.highest = np.array([(fit.lowest, fit.highest) for fit in used]).T
        self.outside: dict[str, Any] = defaultdict(float)
        self.positions: dict[str, int] = defaultdict(int)

    def add(self, source: str, scores: Floats) -> None:
        self.outside[source] += ((scores < self.lowest) | (scores > self.highest)).sum(0)
        self.positions[source] += len(scores)

    def readings(self) -> list[Bracket]:
        def share(gate: str, source: str) -> float | None:
            count = self.positions[source]
            return np.median(self.outside[source][self.gates == gate]) / count if count else None

        return [
            Bracket(
                gate=gate, held_out=share(gate, "held_out") or 0, generated=share(gate, "generated")
            )
            for gate in dict.fromkeys(self.gates.tolist())
        ]
