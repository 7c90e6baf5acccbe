"""Reads a recipe's behaviours off a transcript, with its position classes."""

from collections.abc import Iterator

from editor.positions import match
from editor.recipe import Behaviour, Recipe, SpanKind
from editor.rendering import Chat, Rendered
from editor.transcripts import Turn

Ratio = tuple[float, float]
"""A count, and what it is per. With nothing to be per, the transcript has no such number."""


def measure(recipe: Recipe, turns: list[Turn], chat: Chat) -> dict[str, Ratio]:
    spans = [list(_spans(turn, chat)) for turn in turns]
    return {
        name: _measure(recipe, found, turns, spans) for name, found in recipe.behaviours.items()
    }


def _spans(turn: Turn, chat: Chat) -> Iterator[Rendered]:
    texts: dict[SpanKind, str] = {"thought": turn.thought, "answer": turn.answer}
    return (chat.render_alone(kind, text) for kind, text in texts.items() if text)


def _measure(
    recipe: Recipe, behaviour: Behaviour, turns: list[Turn], spans: list[list[Rendered]]
) -> Ratio:
    # The turn that makes the call is kept, since its thought comes before the call.
    ends = (n for n, turn in enumerate(turns, 1) if set(turn.calls) & set(behaviour.before))
    turns = turns[: next(ends, len(turns))]
    calls = [call for turn in turns for call in turn.calls]
    if not behaviour.position_class:
        return next(
            ((n, 1) for n, call in enumerate(calls, 1) if call in behaviour.first_call), (0, 0)
        )
    position = recipe.positions[behaviour.position_class]
    matched = [
        (count, turn)
        for turn, its_spans in zip(turns, spans, strict=False)
        for span in its_spans
        if (count := int(match(position, span).sum()))
    ]
    if behaviour.spans_of:
        return sum(bool(set(turn.calls) & set(behaviour.followed_by)) for _, turn in matched), len(
            matched
        )
    per = {"span": len(matched), "call": len(calls), "episode": 1}[behaviour.per]
    return sum(count for count, _ in matched), per
