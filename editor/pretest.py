"""The pre-test: every arm against the base on held-out episodes, then a few free continuations."""

import numpy as np

from editor.adapter import Adapter
from editor.base import Base
from editor.corpus import Corpus
from editor.engine import applied
from editor.evidence import SHOULD_FIRE, ArmReading, Continuation, Pretest, Transcript, every
from editor.generation import generate
from editor.positions import Labelled
from editor.progress import Tick, part_of, silent
from editor.recipe import BASE, EDIT, UNGATED, Recipe
from editor.scoring import read_neurons, score
from editor.statistics import Statistics
from editor.tallies import BracketTally, ClassTally, GateTally, GreedyTally, groups
from editor.weights import new_column, wanted_move

SHOWN = 4
SHOWN_TOKENS = 400
CONTINUED_TOKENS = 40
CONTEXT_TOKENS = 40
TEACHER_FORCED_SHARE = 0.88

Place = tuple[Labelled, int, np.ndarray]
"""An episode, a position in it where the gate fires, and the firing at each of its positions."""


def pretest(
    base: Base,
    recipe: Recipe,
    corpus: Corpus,
    statistics: Statistics,
    adapters: dict[str, Adapter],
    tick: Tick = silent,
) -> Pretest:
    neurons, watched = statistics.neurons, corpus.watched
    tallies = {
        arm: (ClassTally(), GreedyTally(base.chat.stop_tokens), GateTally(recipe, neurons))
        for arm in (BASE, *adapters)
    }
    places: dict[str, Place] = {}
    bracket = BracketTally(statistics)
    for episode, scores in score(
        base,
        adapters,
        neurons,
        corpus.part("held_out"),
        list(watched.values()),
        part_of(tick, 0, TEACHER_FORCED_SHARE),
    ):
        masks = groups(recipe, episode)
        for arm, (classes, greedy, gates) in tallies.items():
            classes.add(episode.rendered.task, masks, scores[arm], scores[BASE])
            greedy.add(episode.rendered, scores[arm])
            gates.add(episode, masks, scores[arm])
        written = masks[every("answer")] | masks[every("thought")]
        bracket.add("held_out", scores[BASE].gate[written])
        firing = (scores[EDIT].gate > 0).mean(1)
        wanted = firing * masks[SHOULD_FIRE]
        if wanted.any() and len(places) < SHOWN:
            # The first strong place, since that is where a generated text would turn.
            position = int(np.argmax(wanted >= 0.8 * wanted.max()))
            places.setdefault(episode.rendered.task, (episode, position, firing))
    arms = {}
    for arm, (classes, greedy, gates) in tallies.items():
        writes = [
            (wanted_move(recipe, statistics, arm, n), new_column(recipe, statistics, arm, n))
            for n in neurons
            if arm != BASE
        ]
        arms[arm] = ArmReading(
            classes=classes.readings(list(watched)),
            greedy=greedy.readings(),
            # What is read are the edit's gate rows, which the ungated arm does not have.
            gates=[] if arm == UNGATED else gates.readings(writes),
        )
    last_part = part_of(tick, TEACHER_FORCED_SHARE, 1)
    continuations = _continue(base, adapters, list(places.values()), last_part)
    for found in continuations:
        episode, position, _ = places[found.task]
        ids = [*episode.rendered.ids[: position + 1], *base.chat.encode(found.answers[BASE].text)]
        with applied(base):
            gates_read = read_neurons(base, neurons, base.pad([ids]))[1][position + 1 :, :, 0]
        bracket.add("generated", gates_read.cpu().numpy())
    return Pretest(
        effect_token=next(iter(watched)),
        arms=arms,
        transcripts=[_transcript(base, place) for place in places.values()],
        continuations=continuations,
        brackets=bracket.readings(),
    )


def _transcript(base: Base, place: Place) -> Transcript:
    episode, position, firing = place
    start = max(0, min(position - SHOWN_TOKENS // 2, len(episode) - SHOWN_TOKENS))
    window = slice(start, start + SHOWN_TOKENS)
    return Transcript(
        task=episode.rendered.task,
        start=start,
        tokens=base.chat.pieces(episode.rendered.ids[window].tolist()),
        firing=firing[window].round(3).tolist(),
    )


def _continue(
    base: Base, adapters: dict[str, Adapter], places: list[Place], tick: Tick
) -> list[Continuation]:
    """Teacher forcing cannot show what an arm writes once it reads its own output."""
    room = base.chat.context - CONTINUED_TOKENS
    starts = {e.rendered.task: e.rendered.ids[: p + 1].tolist() for e, p, _ in places if p < room}
    if not starts:
        return []
    answers = generate(base, {BASE: None, **adapters}, [*starts.values()], CONTINUED_TOKENS, tick)
    return [
        Continuation(
            task=task,
            context=base.chat.decode(ids[-CONTEXT_TOKENS:]),
            answers={arm: said[row] for arm, said in answers.items()},
        )
        for row, (task, ids) in enumerate(starts.items())
    ]
