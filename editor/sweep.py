"""Effect and damage against dose, for the edit and its control.

It runs on the calibration episodes. A dose chosen on the held-out ones would flatter the pre-test.
"""

from collections.abc import Sequence

from editor.base import Base
from editor.corpus import Corpus
from editor.errors import InputError
from editor.evidence import SHOULD_FIRE, SHOULD_NOT, Sweep, SweptDose
from editor.pipeline import Cache, statistics_for
from editor.progress import Progress, silent
from editor.recipe import BASE, CTRL, EDIT, Recipe, scaled_dose
from editor.scoring import score
from editor.tallies import ClassTally, groups
from editor.weights import make_adapter

STAGE = "Trying the doses"


def sweep(
    base: Base,
    recipe: Recipe,
    corpus: Corpus,
    scales: Sequence[float],
    cache: Cache,
    progress: Progress = silent,
) -> Sweep:
    """Each scale multiplies the doses of all the recipe's writes."""
    episodes = corpus.part("calibration")
    costs = {STAGE: 1.5 * (2 * len(scales) + 1) * sum(map(len, episodes))}
    statistics, stages = statistics_for(base, recipe, corpus, cache, progress, costs)
    recipes = {scale: _scaled(recipe, scale) for scale in sorted(scales)}
    adapters = {
        f"{arm} at {scale}": make_adapter(scaled, statistics, arm)
        for scale, scaled in recipes.items()
        for arm in (EDIT, CTRL)
    }
    tallies = {name: ClassTally() for name in adapters}
    token, watched = next(iter(corpus.watched.items()))
    for episode, scores in score(base, adapters, [], episodes, [watched], stages.start(STAGE)):
        for name, tally in tallies.items():
            tally.add(episode.rendered.task, groups(recipe, episode), scores[name], scores[BASE])
    points = []
    for scale, scaled in recipes.items():
        read = {arm: tallies[f"{arm} at {scale}"].readings([token]) for arm in (EDIT, CTRL)}
        if SHOULD_NOT not in read[EDIT]:
            raise InputError("Some gate should fire at every position, so damage has no meaning.")
        point = SweptDose(
            scale=scale,
            doses=scaled.doses[EDIT],
            effect={arm: found[SHOULD_FIRE].watched[token] for arm, found in read.items()},
            damage={arm: found[SHOULD_NOT].kl for arm, found in read.items()},
        )
        points.append(point)
    return Sweep(effect_token=token, points=points)


def _scaled(recipe: Recipe, scale: float) -> Recipe:
    writes = tuple(w.model_copy(update={"dose": scaled_dose(w.dose, scale)}) for w in recipe.writes)
    return recipe.model_copy(update={"writes": writes})
