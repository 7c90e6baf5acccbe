"""The checker: reads an adapter's files as written, sizes its change, and runs it in stock PEFT."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor

from editor.adapter import Adapter, Factors, Files, write_files
from editor.base import Base
from editor.engine import applied, refuse_other_base, refuse_overflow
from editor.errors import InputError
from editor.evidence import Check, MatrixChange, Parity
from editor.families import MATRICES, Matrix

TOLERANCE = {"fp32": 1e-3, "bf16": 0.05}
"""For parity, as a share of the largest logit."""
PARITY_POSITIONS = 256


@torch.inference_mode()
def measure(base: Base, adapter: Adapter) -> Check:
    """Checks that the adapter fits the base, and gives `|dW|_F / |W|_F`."""
    refuse_other_base(base, adapter)
    present = {
        base.family.path(layer, matrix): (layer, matrix)
        for layer in range(base.identity.layers)
        for matrix in MATRICES
    }
    if strangers := adapter.factors.keys() - present.keys():
        raise InputError(
            f"The adapter changes {min(strangers)}, which is no MLP matrix of the base."
        )
    changes = [
        _change(base, adapter.factors[path], *place)
        for path, place in present.items()
        if path in adapter.factors
    ]
    delta_norm = math.hypot(*(norm for norm, _ in changes))
    return Check(
        rank=adapter.rank,
        modules_present=len(present),
        delta_norm=delta_norm,
        relative=delta_norm / math.hypot(*base.norms.values()),
        matrices=[change for _, change in changes],
    )


def _change(base: Base, factors: Factors, layer: int, matrix: Matrix) -> tuple[float, MatrixChange]:
    path, weight = base.family.path(layer, matrix), base.weight(layer, matrix)
    a, b = base.tensor(factors.a).double(), base.tensor(factors.b).double()
    if (len(b), a.shape[1]) != weight.shape:
        raise InputError(
            f"The factors of {path} make a {len(b)} by {a.shape[1]} matrix, and the base's is "
            f"{weight.shape[0]} by {weight.shape[1]}."
        )
    if matrix == "down":
        weight, a, b = weight.T, b.T, a.T
    neurons = b.any(dim=1).nonzero()[:, 0]
    old, delta = weight[neurons].double(), b[neurons] @ a
    return float(delta.norm()), MatrixChange(
        module=path,
        layer=layer,
        matrix=matrix,
        neurons=neurons.tolist(),
        relative=float(delta.norm()) / base.norms[f"{path}.weight"],
        before=float(old.norm()),
        after=float((old + delta).norm()),
    )


def check(base: Base, arms: dict[str, Files], ids: Sequence[int]) -> dict[str, Check]:
    """Everything about each arm's files. `ids` should hold positions where the gate fires."""
    tokens = base.pad([ids])
    with torch.inference_mode():
        unedited = _logits(base.model, tokens)
    checks = {}
    for arm, files in arms.items():
        adapter = Adapter.from_files(files)
        sizes = measure(base, adapter)
        with applied(base, adapter):
            ours = base.logits(base.hidden(tokens)[-PARITY_POSITIONS:])
        refuse_overflow(ours.isfinite().all()[None], [arm])
        with in_stock_peft(base, files) as model, torch.inference_mode():
            theirs = _logits(model, tokens)
        parity = Parity(
            difference=float((ours - theirs).abs().max()),
            tolerance=TOLERANCE[base.identity.precision] * float(ours.abs().max()),
            moved=float((theirs - unedited).abs().max()),
        )
        # An adapter that PEFT ignored gives the base's logits, however small the tolerance is.
        ignored = parity.moved == 0 and parity.difference > parity.tolerance / 100
        if ignored or parity.difference > parity.tolerance:
            raise InputError(
                f"Arm '{arm}' gives other logits in stock PEFT than it does here (by up to "
                f"{parity.difference:.3g}), so its numbers could not be trusted. A very large "
                "dose can do this, by magnifying rounding: lower it, or use fp32."
            )
        checks[arm] = sizes.model_copy(update={"parity": parity})
    return checks


def _logits(model: Any, tokens: Tensor) -> Tensor:
    return model(tokens, use_cache=False, logits_to_keep=PARITY_POSITIONS).logits[0].float()


@contextmanager
def in_stock_peft(base: Base, files: Files) -> Iterator[PeftModel]:
    """Wraps the base's own modules, since a second copy of a large model would not fit."""
    with tempfile.TemporaryDirectory() as folder:
        write_files(files, Path(folder))
        model = PeftModel.from_pretrained(base.model, folder)
    try:
        yield model
    finally:
        model.unload()
        vars(base.model).pop("peft_config", None)
