"""Converts the messages of an Inspect sample to OpenAI's style."""

import json
from typing import Any

from ledger.results.json_values import items, members, part
from ledger.results.runs import Place

ATTACHED = "attachment://"


def transcript(sample: dict[str, Any], place: Place) -> list[dict[str, Any]]:
    attachments = part(sample, "attachments", place)
    return [
        _convert(members(message, place, "messages"), attachments, place)
        for message in items(sample, "messages", place)
    ]


def _convert(message: dict[str, Any], attachments: dict[str, Any], place: Place) -> dict[str, Any]:
    def joined(values: list[Any]) -> str:
        return "\n".join(filter(None, (_text(value, attachments) for value in values)))

    if isinstance(message.get("content"), str):
        blocks = [{"text": message["content"]}]
    else:
        blocks = [members(block, place, "content") for block in items(message, "content", place)]
    converted: dict[str, Any] = {
        "role": joined([message.get("role")]).lower(),
        "content": joined([block.get("text") for block in blocks]),
    }
    # A redacted thought is ciphertext, and only its summary can be read.
    thoughts = [block.get("summary" if block.get("redacted") else "reasoning") for block in blocks]
    if thought := joined([message.get("reasoning"), *thoughts]):
        converted["reasoning_content"] = thought
    if calls := items(message, "tool_calls", place):
        converted["tool_calls"] = [_call(members(c, place, "tool_calls"), place) for c in calls]
    if call_id := joined([message.get("tool_call_id")]):
        converted["tool_call_id"] = call_id
    return converted


def _call(call: dict[str, Any], place: Place) -> dict[str, Any]:
    if not isinstance(call.get("function"), str):
        raise place.fault("A tool call must name its function.", "tool_calls")
    function = {"name": call["function"], "arguments": json.dumps(call.get("arguments") or {})}
    return {"id": call.get("id"), "type": "function", "function": function}


def _text(value: Any, attachments: dict[str, Any]) -> str:
    if isinstance(value, str) and value.startswith(ATTACHED):
        value = attachments.get(value.removeprefix(ATTACHED).lower(), value)
    return value if isinstance(value, str) else ""
