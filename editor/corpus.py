"""Episodes rendered, split and labelled for a recipe. Faults that need no weights show here."""

from dataclasses import dataclass

from editor.episodes import Episode, episodes_hash
from editor.errors import InputError, Problem
from editor.evidence import END_OF_TURN, DataSummary, PartSummary
from editor.positions import Labelled, label
from editor.recipe import Contrast, Recipe
from editor.rendering import Chat, Rendered
from editor.split import PART_NAMES, PARTS, Part, split_tasks

MIN_POSITIONS = 8


@dataclass(frozen=True)
class Corpus:
    episodes: list[Labelled]
    hash: str
    watched: dict[str, int]
    """The tokens that the pre-test follows, by their names."""

    def part(self, *parts: Part) -> list[Labelled]:
        return [episode for episode in self.episodes if episode.part in parts]

    def summary(self) -> DataSummary:
        parts = {}
        for part in PARTS:
            episodes = self.part(part)
            parts[part] = PartSummary(
                tasks=sorted({episode.rendered.task for episode in episodes}),
                episodes=len(episodes),
                tokens=sum(map(len, episodes)),
                positions={
                    name: sum(int(episode.masks[name].sum()) for episode in episodes)
                    for name in self.episodes[0].masks
                },
            )
        dropped = [episode.rendered.dropped for episode in self.episodes]
        return DataSummary(
            parts=parts,
            thoughts=any(s.kind == "thought" for e in self.episodes for s in e.rendered.spans),
            truncated_episodes=sum(map(bool, dropped)),
            truncated_tokens=sum(dropped),
        )


def counts_toward(write: Contrast, episode: Labelled) -> bool:
    """Whether the episode takes part in the write's direction."""
    counts = [episode.samples[name].sum() for name in (write.toward, write.away_from)]
    return bool(any(counts) if write.average == "pooled" else min(counts) >= MIN_POSITIONS)


def prepare(recipe: Recipe, episodes: list[Episode], chat: Chat) -> Corpus:
    rendered = [chat.render(episode, recipe.sampling.max_tokens) for episode in episodes]
    corpus = Corpus(
        label_all(recipe, rendered), episodes_hash(episodes), watched_tokens(recipe, chat)
    )
    if problems := faults(recipe, corpus):
        raise InputError(*problems)
    return corpus


def label_all(recipe: Recipe, episodes: list[Rendered]) -> list[Labelled]:
    parts = split_tasks(episode.task for episode in episodes)
    return [label(recipe, episode, parts[episode.task]) for episode in episodes]


def faults(recipe: Recipe, corpus: Corpus) -> list[Problem]:
    return _empty_classes(recipe, corpus) or _thin_gates(recipe, corpus) + _thin_writes(
        recipe, corpus
    )


def watched_tokens(recipe: Recipe, chat: Chat) -> dict[str, int]:
    watched = {}
    for text in recipe.watch:
        ids = chat.token(text)
        if len(ids) != 1:
            pieces = ", ".join(repr(chat.decode([token])) for token in ids[:6])
            message = (
                f"{text[:40]!r} is {len(ids)} tokens for this model ({pieces}). Name one token."
            )
            raise InputError(Problem(message, "watch"))
        watched[text] = ids[0]
    return watched | {END_OF_TURN: chat.end_of_turn}


def _empty_classes(recipe: Recipe, corpus: Corpus) -> list[Problem]:
    data = corpus.summary()
    longest = max(s.stop - s.start for e in corpus.episodes for s in e.rendered.spans)
    message = (
        f"This class matches no position in the {len(corpus.episodes)} episodes, whose longest "
        f"span has {longest} tokens. Loosen its conditions, or use other episodes."
    )
    if data.truncated_episodes:
        message += f" {data.truncated_episodes} episodes were cut at sampling.max_tokens."
    return [
        Problem(message, f"positions.{name}")
        for name in corpus.episodes[0].masks
        if not any(part.positions[name] for part in data.parts.values())
        # A behaviour's class is looked for in a screen's transcripts, and not in these.
        and name not in (behaviour.position_class for behaviour in recipe.behaviours.values())
    ]


def _thin_gates(recipe: Recipe, corpus: Corpus) -> list[Problem]:
    problems = []
    for name, gate in recipe.gates.items():
        field = ".".join(recipe.gate_field(name))
        if both := sum(
            (e.any_of(gate.fires_on) & e.any_of(gate.silent_on)).sum() for e in corpus.episodes
        ):
            message = (
                f"{both:,} positions are under both fires_on and silent_on. "
                "Narrow the classes so that they do not overlap."
            )
            problems.append(Problem(message, field))
        for side in ("fires_on", "silent_on"):
            counts = {
                part: sum(e.sample_of(getattr(gate, side)).sum() for e in corpus.part(part))
                for part in PARTS
            }
            part = min(counts, key=counts.__getitem__)
            if counts[part] < MIN_POSITIONS:
                message = (
                    f"Too few positions: the {PART_NAMES[part]} episodes hold {counts[part]} of "
                    f"the {MIN_POSITIONS} needed. Add episodes, or loosen the classes."
                )
                problems.append(Problem(message, f"{field}.{side}"))
    return problems


def _thin_writes(recipe: Recipe, corpus: Corpus) -> list[Problem]:
    problems = []
    for number, write in enumerate(recipe.contrasts.values(), 1):
        used = [e for e in corpus.part("fit", "calibration") if counts_toward(write, e)]
        counts = {n: sum(e.samples[n].sum() for e in used) for n in (write.toward, write.away_from)}
        scarce = min(counts, key=counts.__getitem__)
        if not used and write.average == "per_episode":
            message = f"No episode has {MIN_POSITIONS} positions of both classes. Use 'pooled'."
        elif counts[scarce] < MIN_POSITIONS:
            message = (
                f"Too few positions: outside the held-out episodes, '{scarce}' has "
                f"{counts[scarce]} of the {MIN_POSITIONS} needed. Add episodes or loosen the class."
            )
        elif all((e.masks[write.toward] == e.masks[write.away_from]).all() for e in used):
            message = "toward and away_from match the same positions. Change one."
        else:
            continue
        problems.append(
            Problem(
                message, f"writes[{number}]" if number <= len(recipe.writes) else "controls.placebo"
            )
        )
    return problems
