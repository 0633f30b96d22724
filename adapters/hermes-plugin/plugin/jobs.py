"""Keeps handles in step with the router's tasks."""

from __future__ import annotations

import time
from typing import Any

from . import settings
from .client import Client, checked_task, dig
from .errors import OutcomeUnknown, Refused, TaskNotFound
from .handles import ASKING, FINAL, REJECTED, UNKNOWN, Handle, Handles
from .hermes import Context, Json

RESEND_PAUSES = (0.0, 0.25, 1.0)
#: A message that has not reached the router by then is no longer looked for unasked.
ARRIVAL_SECONDS = 900


def question_in(task: Json) -> Json:
    message = dig(task, "status", "message")
    requests = [dig(part, "data") for part in dig(message, "parts") or []]
    codes = [dig(request, "code") for request in requests if dig(request, "type") == "approval"]
    return {"id": dig(message, "messageId"), "code": codes[0] if codes else None}


def has_message(task: Any, message_id: str) -> bool:
    earlier = [dig(message, "messageId") for message in dig(task, "history") or []]
    return message_id in [dig(task, "metadata", "requestMessageId"), *earlier]


class Jobs:
    def __init__(self, ctx: Context, handles: Handles) -> None:
        self._ctx = ctx
        self.handles = handles

    def client(self, endpoint: str, timeout: float = 300) -> Client:
        """A job stays with its endpoint, but the token is meant only for the one that is set now."""
        token = settings.token(self._ctx) if endpoint == settings.endpoint(self._ctx) else ""
        return Client(endpoint, token, min(timeout, settings.timeout(self._ctx)))

    def send(self, handle: Handle, message: Json) -> Json:
        """Sends until a reply comes. The router runs one messageId once, however often it arrives."""
        client = self.client(handle.endpoint)
        params = {"message": message, "configuration": {"returnImmediately": True, "historyLength": 0}}
        doubt = ""
        for pause in RESEND_PAUSES:
            time.sleep(pause)
            try:
                return checked_task(client.call("SendMessage", params).get("task"))
            except OutcomeUnknown as error:
                doubt = str(error)
            except Refused:
                # That a resend is refused says nothing of the send before it.
                if not doubt:
                    raise
        raise OutcomeUnknown(doubt)

    def fetch(self, handle: Handle, timeout: float = 300) -> Json:
        client = self.client(handle.endpoint, timeout)
        task_id = handle.remote_task_id or self._find(client, handle)
        try:
            return checked_task(client.call("GetTask", {"id": task_id, "historyLength": 0}))
        except TaskNotFound:
            with self.handles.edit(handle.handle_id) as saved:
                if not saved.is_finished:
                    saved.state, saved.failure_code = UNKNOWN, "task_not_found"
                    saved.result_id = f"lost-{task_id}"
            raise

    def record(self, handle: Handle, task: Json, *, shown: bool) -> Handle:
        """Notes the task's state. `shown` says that the model is about to see it."""
        state, result_id = task["status"]["state"], dig(task, "metadata", "resultId")
        with self.handles.edit(handle.handle_id) as saved:
            # A reply that was overtaken by a later one must not reopen the job.
            is_stale = bool(saved.remote_task_id) and saved.state in FINAL
            if not is_stale and (saved.state, saved.result_id) != (state, result_id):
                saved.state, saved.result_id, saved.updated_at = state, result_id, time.time()
            saved.remote_task_id, saved.context_id, saved.failure_code = task["id"], task["contextId"], ""
            if shown and result_id and result_id not in saved.read:
                saved.read = [*saved.read[-3:], result_id]
            if shown and state in ASKING:
                saved.question = question_in(task)
            return saved

    def _find(self, client: Client, handle: Handle) -> str:
        """The one task that holds the handle's message. Being the only or the newest task proves nothing."""
        if handle.state == REJECTED:
            raise Refused("The router did not take this job's message, so there is no task to read.")
        found: set[str] = set()
        # An operator's answer replaces requestMessageId, and then only the history has the id.
        params = {"contextId": handle.context_id, "pageSize": 100, "historyLength": 1000}
        cursors = [""]
        while len(cursors) == len(set(cursors)):
            page = client.call("ListTasks", {**params, "pageToken": cursors[-1]})
            tasks = page.get("tasks") or []
            found.update(checked_task(task)["id"] for task in tasks if has_message(task, handle.message_id))
            if not page.get("nextPageToken"):
                break
            cursors.append(page["nextPageToken"])
        if len(found) == 1:
            return found.pop()
        with self.handles.edit(handle.handle_id) as saved:
            if saved.state == UNKNOWN and time.time() - saved.updated_at > ARRIVAL_SECONDS:
                saved.failure_code = "message_not_found"
        raise OutcomeUnknown("The router shows no task for this job's message.")
