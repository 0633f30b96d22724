"""The five tools. Each returns a JSON string, and none raises."""

from __future__ import annotations

import json
import logging
import time
from typing import Any, Callable

from . import settings
from .client import checked_task, dig
from .errors import OutcomeUnknown, Refused, TaskNotFound, Unreachable
from .handles import ASKING, FINAL, UNKNOWN, Handle
from .hermes import Context, Json
from .jobs import Jobs
from .schemas import SCHEMAS, checked
from .sending import Sender
from .waker import Waker

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
#: The last read of a wait may take this long, so that a slow router is not taken for a lost one.
LAST_READ_SECONDS = 10.0
#: In characters of base64.
LONGEST_FILE = 8000
HOW_TO_RESUME = (
    "The job may be running. Look with codex_a2a_get, or repeat its message with this handle as task_id "
    "and resume: true, which cannot run it twice."
)


def named(handle: Handle) -> Json:
    return {"handle": handle.handle_id, "handleInfo": handle.info()}


def without_large_files(task: Json) -> Json:
    """A model can do nothing with megabytes of base64, such as an image's, but lose its context to them."""
    for artifact in task.get("artifacts") or []:
        for part in dig(artifact, "parts") or []:
            if len(dig(part, "raw") or "") > LONGEST_FILE:
                del part["raw"]
                part["leftOut"] = "This file is too large to show. The router keeps it with the task."
    return task


class Tools:
    def __init__(self, ctx: Context, jobs: Jobs, waker: Waker) -> None:
        self._ctx = ctx
        self._jobs = jobs
        self._waker = waker
        self._sender = Sender(ctx, jobs, waker)

    def handler(self, name: str) -> Callable[..., str]:
        tool: Callable[[Json], Json] = getattr(self, name)

        def handle(args: Any = None, **_: Any) -> str:
            try:
                reply = tool(checked(SCHEMAS[name]["parameters"], {} if args is None else args))
            except Refused as error:
                reply = {"ok": False, "error": str(error)}
            except Exception as error:
                reply = self._unexpected(error)
            # Half of a surrogate pair is valid in JSON, but Hermes could not encode it.
            return json.dumps(reply, ensure_ascii=False).encode(errors="replace").decode()

        return handle

    def codex_a2a_call(self, args: Json) -> Json:
        handle = self._jobs.handles.get(args["task_id"]) if "task_id" in args else self._sender.open(args)
        is_resumed = args.get("resume") and args.get("message_id") in (None, handle.message_id)
        send = self._sender.answer if "task_id" in args and not is_resumed else self._sender.start
        return self._on(handle, lambda: self._shown(handle, send(handle, args)))

    def codex_a2a_get(self, args: Json) -> Json:
        handle = self._jobs.handles.get(args["task_id"])

        def get() -> Json:
            if args.get("expected_origin") and args["expected_origin"] != handle.origin:
                raise Refused("This job has another origin than expected_origin.")
            task = self._jobs.fetch(handle)
            if receipt := args.get("acknowledge_result_id"):
                if receipt != dig(task, "metadata", "resultId"):
                    raise Refused("acknowledge_result_id is not this job's present result. Read it again.")
                with self._jobs.handles.edit(handle.handle_id) as saved:
                    saved.acknowledged_result_id = receipt
            return self._shown(handle, task)

        return self._on(handle, get)

    def codex_a2a_wait(self, args: Json) -> Json:
        handle = self._jobs.handles.get(args["task_id"])
        deadline = time.monotonic() + args.get("timeout", settings.timeout(self._ctx))

        def wait() -> Json:
            while True:
                left = deadline - time.monotonic()
                try:
                    task = self._jobs.fetch(handle, max(left, LAST_READ_SECONDS))
                    state = task["status"]["state"]
                    is_settled = state in FINAL + ASKING
                    if is_settled or left <= 0:
                        return {"state": state, **self._shown(handle, task), "timed_out": not is_settled}
                except (Unreachable, OutcomeUnknown) as error:
                    # A router that restarts still has the task.
                    if left <= 0:
                        return {**self._failed(handle, error), "timed_out": True}
                time.sleep(max(0, min(POLL_SECONDS, deadline - time.monotonic())))

        return self._on(handle, wait)

    def codex_a2a_list(self, args: Json) -> Json:
        size, context_id = args.get("page_size", 50), args.get("context_id")
        handles = [
            saved.summary() for saved in self._jobs.handles.all() if context_id in (None, saved.context_id)
        ]
        params = {"pageSize": size, **({"contextId": context_id} if context_id else {})}
        try:
            remote = self._jobs.client(settings.endpoint(self._ctx)).call("ListTasks", params)
        except (Refused, OutcomeUnknown) as error:
            return {"ok": False, "handles": handles, "error": str(error)}
        return {"ok": True, "handles": handles, "remote": remote}

    def codex_a2a_cancel(self, args: Json) -> Json:
        handle = self._jobs.handles.get(args["task_id"])

        def cancel() -> Json:
            params = {"id": handle.remote_task_id or self._jobs.fetch(handle)["id"]}
            task = checked_task(self._jobs.client(handle.endpoint).call("CancelTask", params))
            task.pop("history", None)
            saved = self._jobs.record(handle, task, shown=True)
            return {"ok": True, **named(saved), "result": without_large_files(task)}

        return {**self._on(handle, cancel), "computationStopped": "unknown"}

    def _on(self, handle: Handle, action: Callable[[], Json]) -> Json:
        """Whatever goes wrong, the reply names the handle by which the job can be found."""
        with self._waker.attending(handle.handle_id):
            try:
                return action()
            except (Refused, OutcomeUnknown) as error:
                return self._failed(handle, error)
            except Exception as error:
                return {**self._unexpected(error), **named(handle), "state": UNKNOWN}

    def _shown(self, handle: Handle, task: Json) -> Json:
        saved = self._jobs.record(handle, task, shown=True)
        reply = {"ok": True, **named(saved), "task": without_large_files(task)}
        return {**reply, "state": UNKNOWN} if dig(task, "metadata", "bridgeState") == UNKNOWN else reply

    def _failed(self, handle: Handle, error: Exception) -> Json:
        with self._jobs.handles.edit(handle.handle_id) as saved:
            if isinstance(error, TaskNotFound) and saved.state == UNKNOWN and saved.result_id:
                saved.read = [saved.result_id]
        reply = {"ok": False, **named(saved), "error": str(error)}
        if isinstance(error, OutcomeUnknown) or saved.state == UNKNOWN:
            reply["state"] = UNKNOWN
        if saved.state == UNKNOWN and not saved.remote_task_id:
            reply["error"] = f"{error} {HOW_TO_RESUME}"
        return reply

    def _unexpected(self, error: Exception) -> Json:
        log.error("A codex_a2a tool failed.", exc_info=error)
        return {
            "ok": False,
            "error": f"The plugin failed ({type(error).__name__}). Hermes' log has the cause.",
        }
