"""The tools as the model sees them, and the check of their arguments."""

from __future__ import annotations

from typing import Any

from .errors import Refused
from .hermes import Json

TYPES: Json = {"string": str, "boolean": bool, "integer": int, "number": (int, float), "object": dict}


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


def _origin(description: str) -> Json:
    labels = {"type": "string"}
    return {
        "type": "object",
        "description": description,
        "properties": dict.fromkeys(("conversation_id", "question_id", "parent_job_id"), labels),
        "additionalProperties": False,
    }


def _tool(name: str, description: str, required: list[str], **properties: Json) -> tuple[str, Json]:
    parameters = {"type": "object", "properties": properties, "required": required}
    return name, {"name": name, "description": description, "parameters": parameters}


HANDLE = _text("The job's handle, from codex_a2a_call.")

SCHEMAS = dict(
    [
        _tool(
            "codex_a2a_call",
            "Give Codex a job, or answer one that asks. Returns a handle at once: read the result with "
            "codex_a2a_wait or codex_a2a_get. If Codex asks for an approval and your user allows it, send "
            '"approve <code>" with task_id; otherwise "deny <code>", with any reason after it. '
            "After outcome_unknown, never send the job again as a new one.",
            ["message"],
            message=_text("The job, or the answer."),
            task_id=_text("The handle of the job that you answer or resume."),
            context_id=_text("An earlier job's context_id, to go on in its conversation."),
            message_id=_text("Your own id for this message. Sent again with the same id, it runs once."),
            origin=_origin("Your labels for a new job, which come back with it."),
            model=_text("The model for a new job."),
            reasoning_effort=_text("The reasoning effort for a new job, such as low or high."),
            require_exact={"type": "boolean", "description": "Fail if the model or effort is unavailable."},
            resume={
                "type": "boolean",
                "description": "With task_id and the job's first message: send it again. It runs once.",
            },
        ),
        _tool(
            "codex_a2a_get",
            "Read a Codex job's state, with its result or its question.",
            ["task_id"],
            task_id=HANDLE,
            acknowledge_result_id=_text("The result_id that you have dealt with."),
            expected_origin=_origin("Refuse unless the job has exactly this origin."),
        ),
        _tool(
            "codex_a2a_wait",
            "Wait until a Codex job ends or asks. After timed_out the job goes on.",
            ["task_id"],
            task_id=HANDLE,
            timeout={"type": "number", "minimum": 1, "maximum": 300, "description": "Seconds to wait."},
        ),
        _tool(
            "codex_a2a_list",
            "List the saved handles and the router's tasks, newest first.",
            [],
            context_id=_text("List only this context."),
            page_size={"type": "integer", "minimum": 1, "maximum": 100, "default": 50},
        ),
        _tool(
            "codex_a2a_cancel",
            "Cancel a Codex job. What it has done so far stays done.",
            ["task_id"],
            task_id=HANDLE,
        ),
    ]
)


def checked(schema: Json, value: Any, name: str = "arguments") -> Any:
    """The value if it fits, without the nulls and blanks that models give for what they leave out."""
    kind = schema["type"]
    if not isinstance(value, TYPES[kind]) or isinstance(value, bool) != (kind == "boolean"):
        raise Refused(f"{name} must be of type {kind}.")
    if "minimum" in schema and not schema["minimum"] <= value <= schema["maximum"]:
        raise Refused(f"{name} must be from {schema['minimum']} to {schema['maximum']}.")
    if kind == "string" and name != "message" and len(value) > 256:
        raise Refused(f"{name} must have at most 256 characters.")
    if kind != "object":
        return value

    known = schema["properties"]
    given = {key: item for key, item in value.items() if item is not None and str(item).strip()}
    if schema.get("additionalProperties") is False and given.keys() - known.keys():
        raise Refused(f"{name} takes only {', '.join(known)}.")
    for key in schema.get("required", []):
        if key not in given:
            raise Refused(f"{key} is required.")
    return {key: checked(known[key], item, key) for key, item in given.items() if key in known}
