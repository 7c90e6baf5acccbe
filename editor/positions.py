"""Position classes as masks over tokens, and the seeded sample of each."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from editor.hashing import digest
from editor.recipe import PositionClass, Recipe
from editor.rendering import Rendered
from editor.split import Part

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Labelled:
    """An episode with its part of the split and, by class, where the class is."""

    rendered: Rendered
    part: Part
    masks: dict[str, Mask]
    samples: dict[str, Mask]

    def __len__(self) -> int:
        return len(self.rendered.ids)

    def any_of(self, names: Iterable[str]) -> Mask:
        return np.any([self.masks[name] for name in names], axis=0)

    def sample_of(self, names: Iterable[str]) -> Mask:
        return np.any([self.samples[name] for name in names], axis=0)


def match(position: PositionClass, rendered: Rendered) -> Mask:
    mask = np.zeros(len(rendered.ids), bool)
    for span in rendered.spans:
        if position.within not in (None, span.kind):
            continue
        depth = np.arange(span.stop - span.start)
        hit = position.depth.holds(depth) if position.depth else np.ones(len(depth), bool)
        for wanted, actual in (
            (position.sentence_end, rendered.sentence_end[span.start : span.stop]),
            (position.first, depth == 0),
            (position.last, depth == depth[-1]),
        ):
            if wanted is not None:
                hit &= actual == wanted
        if position.last is not None and not span.closed:
            # Nobody knows whether the span would have ended here.
            hit[-1] = False
        mask[span.start : span.stop] = hit
    return mask


def seeded(*what: object) -> np.random.RandomState:
    return np.random.RandomState(int(digest(what)[:8], 16))


def thin(mask: Mask, most: int, random: np.random.RandomState) -> Mask:
    """At most `most` of the mask's positions, chosen at random."""
    kept = np.zeros_like(mask)
    kept[random.permutation(np.flatnonzero(mask))[:most]] = True
    return kept


def label(recipe: Recipe, rendered: Rendered, part: Part) -> Labelled:
    masks = {name: match(position, rendered) for name, position in recipe.positions.items()}
    # Seeded by content, so that neither the episodes' order nor another class changes a sample.
    episode = digest(rendered.ids.tolist())
    samples = {
        name: thin(mask, recipe.sampling.per_class, seeded(recipe.sampling.seed, episode, name))
        for name, mask in masks.items()
    }
    return Labelled(rendered, part, masks, samples)


def padded(masks: Iterable[Mask], time: int) -> Mask:
    """Masks of a batch's episodes as one mask over its [batch * time] rows."""
    return np.concatenate([np.pad(mask, (0, time - len(mask))) for mask in masks])
