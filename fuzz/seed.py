"""Writes each target's first inputs and its dictionary into corpus/. The argument is the folder of shared data."""

import itertools
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FIXTURES, SOURCE = HERE.parent / "tests/fixtures", HERE.parent / "tool-core/src"
SHARED = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parent.parent / "shared"
NUMBERS = itertools.count()


def rows(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def short(value: object) -> object:
    """Long prose and signatures only slow the fuzzer down."""
    if isinstance(value, dict):
        return {key: short(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [short(inner) for inner in value]
    return value[:48] if isinstance(value, str) and not value.startswith("{") else value


def line(value: object) -> str:
    return json.dumps(short(value), separators=(",", ":")) + "\n"


def seed(target: str, values: Iterable[object], more: str = "") -> None:
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    (HERE / "corpus" / target / f"seed-{next(NUMBERS)}").write_text("".join(map(line, values)) + more)


def dictionary(target: str, *modules: str, more: Iterable[str] = ()) -> None:
    """The words that these modules look for."""
    code = "".join(path.read_text() for module in modules for path in (SOURCE / module).rglob("*.rs"))
    words = {*re.findall(r'"([\w$.]{1,40})"', code), *more}
    (HERE / "corpus" / f"{target}.dict").write_text("".join(json.dumps(word) + "\n" for word in sorted(words)))


def reply(row: dict[str, Any]) -> str:
    if "stream" not in row:
        return line(row["reply"])
    events = re.findall(r"^data: ?(.*)", row["stream"], re.MULTILINE)
    return "".join(line(json.loads(event)) if event.startswith("{") else event + "\n" for event in events)


for path in SHARED.glob("recordings/*.jsonl"):
    for _, case in itertools.groupby(rows(path), lambda row: row["case"]):
        steps = list(case)
        seed("replies", [path.stem], "\n".join(map(reply, steps[:2])))
        request = steps[-1]["request"]
        messages = request.get("messages") or request.get("input") or request.get("contents")
        if isinstance(messages, list):
            seed("histories", [path.stem, *messages])
            seed("journals", [path.stem, {"start": {"api": path.stem, "messages": messages}}])
        seed("histories", [path.stem, {**request, "tools": []}])

for path in SHARED.glob("schemas/*.jsonl"):
    for row in rows(path):
        seed("schemas", [row["schema"]])
        seed("arguments", [row["schema"], row.get("arguments", {})])

# What real schemas and recordings seldom have.
HARD = [
    ({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "array", "items": {"$ref": "#/$defs/a"}}]}, [1, ["2"]]),
    ({"oneOf": [{"const": "a"}, {"enum": [1, None]}, {"$ref": "#"}]}, "A"),
    ({"allOf": [{"properties": {"a b": {"type": ["string", "null"]}}}, {"required": ["b"]}]}, {"a_b": 1, "b": 2}),
    ({"additionalProperties": {"type": "boolean"}, "maxProperties": 2}, [{"key": "a", "value": "true"}]),
    ({"patternProperties": {"^a": {"maxLength": 2}}, "propertyNames": {"pattern": "b$"}}, {"ab": "c"}),
    ({"prefixItems": [{"type": "number"}, {}], "items": False, "minItems": 2, "uniqueItems": True}, {"0": 1, "1": 2}),
]
for schema, value in HARD:
    schema = {"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}, "b": schema}, "$defs": {"a": schema}}
    seed("schemas", [schema, *(other for other, _ in HARD)])
    seed("arguments", [schema, {"a": value, "b": value}])
shapes = [{"kind": "dot", "at": [1, 2]}, {"kind": "label", "text": "a", "letter": "b"}]
seed("arguments", ["typed", {"shape": {"kind": "group", "shapes": shapes}, "keys": {"a": [1, "b"]}, "set": [1, 2]}])
seed("arguments", ["typed", {"count": 1, "name": "a", "flag": True, "large": -1}])

go, think = {"role": "user", "content": "Go."}, {"type": "thinking", "thinking": "Hm.", "signature": "s"}
opened = [think, {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]
call = {"type": "tool_use", "id": "a", "name": "add", "input": {}, "caller": {"type": "code_execution"}}
running = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "status": "running"}]}
found = [{"type": "web_search_tool_result", "tool_use_id": "s", "content": []}, {"type": "compaction"}]
turns = [{"role": "assistant", "content": blocks} for blocks in ([*opened, call], found)]
seed("histories", ["anthropic", go, turns[0], running, turns[1], running, go])
paused, done = {"content": opened, "stop_reason": "pause_turn"}, {"content": found, "stop_reason": "end_turn"}
seed("replies", ["anthropic", paused], "\n" + line(done))
parts = [{"text": "Hm.", "thought": True}, {"function_call": {"name": "add", "id": "a"}}]
part = {"content": {"parts": parts}, "finishReason": "CONTINUATION", "continuationToken": "t"}
seed("replies", ["gemini", {"candidates": [part]}], "\n" + line({"candidates": [{**part, "finishReason": "STOP"}]}))
seed("histories", ["gemini", {"role": "model", "parts": parts}, {"parts": [{"function_response": {"name": "add"}}]}])
calls = [{"index": 0, "id": "a", "function": {"name": "add", "arguments": "{"}}, {"function": {"arguments": {}}}]
deltas = [{"content": "a", "audio": {}}, {"content": [{"type": "text", "index": 0}]}, {"tool_calls": calls}]
seed("replies", ["openai-chat", *({"choices": [{"delta": delta, "finish_reason": "stop"}]} for delta in deltas)])

pause = json.loads((FIXTURES / "pause-v1.json").read_text())
messages = map(json.loads, pause.pop("messages"))
seed("pauses", [pause, *messages])
records = [row["record"] for row in rows(FIXTURES / "journal-v1.jsonl")]
for count in range(len(records)):
    seed("journals", ["anthropic", *records[: count + 1]])

for target in ("arguments", "schemas"):
    dictionary(target, "schema", more=["#", "#/$defs/a", "#/properties/b", "a", "b", "7", "^a+$"])
for target in ("replies", "histories", "pauses", "journals"):
    dictionary(target, "wire", "history", more=["add", "pay", "read", "approved", "undecided", "denied", "is_fatal"])
