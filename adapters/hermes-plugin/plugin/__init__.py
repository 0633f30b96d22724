"""The Hermes plugin of a2a-router: five tools that give Codex durable jobs."""

from __future__ import annotations

from .handles import Handles
from .hermes import Context
from .jobs import Jobs
from .schemas import SCHEMAS
from .tools import Tools
from .waker import Waker


def register(ctx: Context) -> None:
    jobs = Jobs(ctx, Handles(ctx.state))
    waker = Waker(ctx, jobs)
    tools = Tools(ctx, jobs, waker)
    for name, schema in SCHEMAS.items():
        ctx.register_tool(name=name, toolset="codex_a2a", schema=schema, handler=tools.handler(name))
    waker.start()
    if hasattr(ctx, "on_unload"):
        ctx.on_unload(waker.stop)
