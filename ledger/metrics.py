"""What a screen measures on each answer."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import TypeAdapter

from editor.evidence import Answer, Saved
from editor.prompts import Prompt
from editor.sentences import ends_at_sentence_end


@dataclass(frozen=True)
class Metric:
    label: str
    score: Callable[[Answer, int], float]
    """Takes an answer, and the fewest tokens that the evaluation set accepts."""
    share: bool = True
    """Whether each answer scores 0 or 1. Shares are reported in percent, and gaps in points."""
    can_decide: bool = False
    """Whether more of it is better, so that a verdict can rest on it."""


def _clean_ending(answer: Answer, min_tokens: int) -> bool:
    long_enough = answer.tokens - answer.thought_tokens >= max(1, min_tokens)
    return answer.ended and long_enough and ends_at_sentence_end(answer.text)


METRICS = {
    "clean_ending": Metric("clean endings", _clean_ending, can_decide=True),
    "finished": Metric("finished answers", lambda answer, _: answer.ended, can_decide=True),
    "tokens": Metric("tokens per answer", lambda answer, _: answer.tokens, share=False),
    "degenerate": Metric("degenerate answers", lambda answer, _: bool(answer.degenerate)),
}


class TaskResult(Saved):
    task: str
    prompt: str
    text: str
    metrics: dict[str, float]


RESULTS = TypeAdapter(list[TaskResult])


def score(prompt: Prompt, answer: Answer, min_tokens: int) -> TaskResult:
    metrics = {name: float(metric.score(answer, min_tokens)) for name, metric in METRICS.items()}
    return TaskResult(task=prompt.task, prompt=prompt.text, text=answer.text, metrics=metrics)
