"""Keeps the last base loaded, so that the next job on it starts at once."""

import gc
from pathlib import Path

from editor.base import Base
from editor.checkpoints import Checkpoint
from editor.devices import best_device, choose_precision
from editor.recipe import AskedPrecision

_loaded: dict[tuple[object, ...], Base] = {}


def load(checkpoint: Checkpoint, asked: AskedPrecision) -> Base:
    precision = choose_precision(checkpoint, asked, best_device())
    # A Hub revision never changes, but a folder's files can.
    folder = [] if checkpoint.revision else sorted(Path(checkpoint.source).iterdir())
    stamps = [(path.name, path.stat().st_mtime_ns, path.stat().st_size) for path in folder]
    key = (checkpoint, precision, *stamps)
    if key not in _loaded:
        _loaded.clear()
        gc.collect()
        _loaded[key] = Base.load(checkpoint, precision)
    return _loaded[key]
