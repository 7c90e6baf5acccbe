"""A screen's saved outcome, laid out as tables and plots."""

from dataclasses import dataclass
from typing import Any

from editor.evidence import Estimate
from editor.recipe import BASE, EDIT
from ledger.dossier import Dossier
from ledger.metrics import METRICS
from ledger.outcomes import Outcome
from ledger.presenters import plots
from ledger.sealed import SealedPlan

Row = dict[str, Any]
ANSWERS_SHOWN = 200


@dataclass
class ResultView:
    dossier: Dossier
    plan: SealedPlan
    outcome: Outcome

    @property
    def metric(self) -> str:
        return METRICS[self.outcome.metric].label

    @property
    def forest(self) -> Row:
        worth = self.plan.smallest_gain
        gains: list[Estimate] = [comparison.gain for comparison in self.outcome.comparisons]
        axis = plots.axis([0, worth, *plots.extent(gains)])
        rows = [
            {
                "name": f"{c.arm} \N{MINUS SIGN} {c.versus}",
                "gain": c.gain,
                "mark": plots.mark(axis, c.gain),
            }
            for c in self.outcome.comparisons
        ]
        return {"axis": axis, "zero": axis.at(0), "worth": axis.at(worth), "rows": rows}

    @property
    def scores(self) -> list[Row]:
        return [
            {
                "label": metric.label + (", %" if metric.share else ""),
                "cells": [score.metrics[name] for score in self.outcome.arms],
            }
            for name, metric in METRICS.items()
            if name in self.outcome.arms[0].metrics
        ]

    @property
    def confirmed(self) -> int:
        return sum(claim.standing == "confirmed" for claim in self.outcome.claims)

    @property
    def tasks(self) -> list[Row]:
        """Lost tasks first, since they are what a sceptic asks for; then won; then the rest."""
        metric, excluded = self.outcome.metric, set(self.plan.excluded)
        by_task: dict[str, Row] = {}
        for arm, results in self.dossier.results.items():
            for result in results:
                by_task.setdefault(result.task, {})[arm] = result
        order = ["lost", "won", "same", "not counted"]
        rows = []
        for task, answers in by_task.items():
            gap = answers[EDIT].metrics[metric] - answers[BASE].metrics[metric]
            change = (
                "not counted"
                if task in excluded
                else "won"
                if gap > 0
                else "lost"
                if gap
                else "same"
            )
            scored = [(arm, result, result.metrics[metric]) for arm, result in answers.items()]
            rows.append(
                {"task": task, "prompt": answers[BASE].prompt, "change": change, "answers": scored}
            )
        return sorted(rows, key=lambda row: order.index(row["change"]))[:ANSWERS_SHOWN]
