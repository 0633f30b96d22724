"""The two things that codex_a2a_call does: start a job, and answer one."""

from __future__ import annotations

import time
import uuid

from . import settings
from .errors import OutcomeUnknown, Refused
from .handles import REJECTED, UNKNOWN, Handle
from .hermes import Context, Json
from .jobs import Jobs
from .waker import Waker

PREFERENCES_URI = (
    "https://github.com/phamviet86/codex-a2a-gateway/blob/main/docs/execution-preferences-extension-v1.md"
)
ANSWERS_KEPT = 20


def preferences_in(args: Json) -> Json:
    given: Json = {key: args[key] for key in ("model", "reasoning_effort", "require_exact") if key in args}
    return {} if given == {"require_exact": False} else given


def message_of(args: Json, message_id: str, **fields: object) -> Json:
    parts = [{"text": args["message"].strip(), "mediaType": "text/plain"}]
    return {"messageId": message_id, "role": "ROLE_USER", "parts": parts, **fields}


def check_same_job(handle: Handle, args: Json) -> None:
    given = {
        "context_id": args.get("context_id"),
        "origin": args.get("origin"),
        "preferences": preferences_in(args),
    }
    for name, value in given.items():
        if value and value != getattr(handle, name):
            raise Refused(f"A job's {name} cannot change. Leave that out, or start a new job.")


class Sender:
    def __init__(self, ctx: Context, jobs: Jobs, waker: Waker) -> None:
        self._ctx = ctx
        self._jobs = jobs
        self._waker = waker

    def open(self, args: Json) -> Handle:
        """The handle of a first message: a new one, or the one that has its message id."""
        if args.get("resume") and "message_id" not in args:
            raise Refused("resume needs the job's task_id or message_id.")
        endpoint = settings.endpoint(self._ctx)
        preferences = preferences_in(args)
        if preferences:
            self._check_card(endpoint)
        message_id = args.get("message_id", f"hermes-{uuid.uuid4().hex}")
        with self._jobs.handles.edit_all() as handles:
            for handle in handles:
                if handle.message_id == message_id:
                    return handle
            handle = Handle(
                handle_id=f"local-{uuid.uuid4().hex}",
                endpoint=endpoint,
                # A repeat has to name the same context, also once its handle has been dropped.
                context_id=args.get("context_id", uuid.uuid5(uuid.NAMESPACE_OID, message_id).hex),
                message_id=message_id,
                preferences=preferences,
                origin=args.get("origin", {}),
            )
            handles.append(handle)
            return handle

    def start(self, handle: Handle, args: Json) -> Json:
        check_same_job(handle, args)
        if handle.remote_task_id:
            # A router that has lost the task would run it a second time.
            self._jobs.fetch(handle)
        with self._jobs.handles.edit(handle.handle_id) as saved:
            was_in_doubt = saved.state == UNKNOWN and saved.attempt_number > 0
            if not saved.remote_task_id:
                if saved.state == REJECTED:
                    # The endpoint may have been corrected since.
                    saved.endpoint = settings.endpoint(self._ctx)
                saved.state, saved.failure_code, saved.updated_at = UNKNOWN, "", time.time()
                saved.attempt_number += 1
            attempt = saved.attempt_number
            self._waker.adopt(saved)

        metadata = {"origin": handle.origin} if handle.origin else {}
        message = message_of(args, handle.message_id, contextId=handle.context_id, metadata=metadata)
        if handle.preferences:
            metadata["executionPreferences"] = handle.preferences
            message["extensions"] = [PREFERENCES_URI]
        try:
            return self._jobs.send(saved, message)
        except Refused as error:
            with self._jobs.handles.edit(handle.handle_id) as saved:
                if not saved.remote_task_id:
                    if was_in_doubt or saved.attempt_number != attempt:
                        raise OutcomeUnknown(f"Another send may have arrived. This one: {error}") from None
                    saved.state, saved.failure_code = REJECTED, "gateway_rejected"
            raise

    def answer(self, handle: Handle, args: Json) -> Json:
        """Answers the question that the model was shown, and so never a later one."""
        if preferences_in(args):
            raise Refused("An answer cannot carry a model or a reasoning effort.")
        check_same_job(handle, args)
        message_id = args.get("message_id", f"hermes-{uuid.uuid4().hex}")
        with self._jobs.handles.edit(handle.handle_id) as saved:
            question = saved.answers.get(message_id, saved.question)
            if not question:
                raise Refused(
                    "You have read no question of this job. Read it with codex_a2a_get, "
                    "or give context_id in place of task_id for a further job."
                )
            code = question["code"]
            if code and code not in args["message"].lower():
                raise Refused(
                    "Nothing was sent. A reply to an approval has to give the code of the request that "
                    'codex_a2a_get shows: "approve <code>", or "deny <code>" with any reason after it.'
                )
            if "message_id" in args:
                saved.answers = dict([*saved.answers.items(), (message_id, question)][-ANSWERS_KEPT:])
            saved.attempt_number += 1
            self._waker.adopt(saved)
        metadata = {"inReplyTo": question["id"]}
        message = message_of(args, message_id, taskId=handle.remote_task_id, metadata=metadata)
        return self._jobs.send(handle, message)

    def _check_card(self, endpoint: str) -> None:
        try:
            offered = self._jobs.client(endpoint).extensions()
        except OutcomeUnknown as error:
            raise Refused(f"Nothing was sent, since the Agent Card could not be read. {error}") from None
        if PREFERENCES_URI not in offered:
            raise Refused("This agent takes no model or effort. Add execution-preferences to its router.")
