"""Controls: what each does to the move `v` before it becomes a column."""

from collections.abc import Callable

import numpy as np

from editor.recipe import CTRL
from editor.statistics import Floats


def flip_signs(move: Floats, layer: int) -> Floats:
    # RandomState's stream is frozen across NumPy releases; a Generator's is not.
    flipped = np.random.RandomState(1000 + layer).randint(2, size=move.size, dtype=np.int32)
    return np.where(flipped, -move, move)


CONTROLS: dict[str, Callable[[Floats, int], Floats]] = {CTRL: flip_signs}
