"""Keeps the last base loaded, so that the next job on it starts at once."""

import gc

from editor.base import Base
from editor.checkpoints import Checkpoint, stamps
from editor.devices import best_device, choose_precision
from editor.recipe import AskedPrecision

_loaded: dict[tuple[object, ...], Base] = {}


def load(checkpoint: Checkpoint, asked: AskedPrecision) -> Base:
    precision = choose_precision(checkpoint, asked, best_device())
    key = (checkpoint, precision, *stamps(checkpoint.source, checkpoint.revision))
    if key not in _loaded:
        _loaded.clear()
        gc.collect()
        _loaded[key] = Base.load(checkpoint, precision)
    return _loaded[key]
