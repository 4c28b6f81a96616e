"""A server on the official Python SDK, for both eras: `python_server.py stdio|http|sse`."""

import os
import socket
import sys
import warnings
from collections import defaultdict
from enum import StrEnum
from typing import Annotated, Any

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server.mcpserver import (
    AcceptedElicitation,
    Context,
    Elicit,
    ElicitationResult,
    MCPServer,
    Resolve,
    Sample,
)
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPDeprecationWarning
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, Field, TypeAdapter

server = MCPServer("python-peer", log_level="WARNING")

# Traffic with no ask in it.


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
def fail() -> str:
    raise ToolError("out of paper")


@server.tool()
def reject() -> str:
    raise MCPError(1234, "not today", {"retry": ["tomorrow"]})


@server.tool()
async def count(to: int, ctx: Context) -> int:
    for step in range(1, to + 1):
        await ctx.report_progress(step, to, f"step {step}")
    return to


@server.tool()
def locate(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    shard: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Shard"})],
    live: Annotated[bool, Field(json_schema_extra={"x-mcp-header": "Live"})],
    ctx: Context,
) -> dict[str, str]:
    """The `Mcp-*` headers of this call. The SDK has checked them against the body."""
    return {name: value for name, value in (ctx.headers or {}).items() if name.startswith("mcp-")}


@server.tool()
def telemetry(ctx: Context) -> dict[str, Any]:
    """The trace context of this call, and the server's own `OTEL_*` variables."""
    return {
        "meta": (ctx.request_context.meta or {}).get("traceparent"),
        "header": (ctx.headers or {}).get("traceparent"),
        "variables": sorted(name for name in os.environ if name.startswith("OTEL_")),
    }


@server.tool()
async def touch(uri: str, ctx: Context) -> str:
    await ctx.notify_resource_updated(uri)
    await ctx.notify_tools_changed()
    return uri


cancellations: defaultdict[str, anyio.Event] = defaultdict(anyio.Event)


@server.tool()
async def hang(task: str, ctx: Context) -> None:
    """Report progress once, then wait to be cancelled."""
    try:
        await ctx.report_progress(0)
        await anyio.sleep_forever()
    finally:
        cancellations[task].set()


@server.tool()
async def await_cancellation(task: str) -> str:
    await cancellations[task].wait()
    return "cancelled"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


@server.resource("notes://logo", mime_type="image/png")
def logo() -> bytes:
    return bytes(range(256))


@server.resource("notes://page/{title}")
def page(title: str) -> str:
    return f"All about {title}."


# Asks through the SDK's resolvers, which pick the carrier for the era.


def user_says(text: str) -> types.SamplingMessage:
    return types.SamplingMessage(role="user", content=types.TextContent(text=text))


def ask_for_summary(text: str) -> Sample:
    return Sample([user_says(text)], max_tokens=200, system_prompt="Summarise.", temperature=0.25)


@server.tool()
def summarise(
    text: str, answer: Annotated[types.CreateMessageResult, Resolve(ask_for_summary)]
) -> str:
    assert isinstance(answer.content, types.TextContent)
    return answer.content.text


class Seat(StrEnum):
    AISLE = "aisle"
    WINDOW = "window"


class Booking(BaseModel):
    """A seat on the night train."""

    traveller: str = Field(min_length=1, description="Name on the ticket")
    seat: Seat
    fallbacks: list[Seat] = []
    bags: int = Field(default=1, ge=0, le=3)
    note: str | None = None


def ask_for_booking() -> Elicit[Booking]:
    return Elicit("Who travels?", Booking)


@server.tool()
def book(answer: Annotated[ElicitationResult[Booking], Resolve(ask_for_booking)]) -> dict[str, Any]:
    if isinstance(answer, AcceptedElicitation):
        return answer.data.model_dump(mode="json")
    return {"action": answer.action}


@server.tool()
def book_and_summarise(
    text: str,
    booking: Annotated[Booking, Resolve(ask_for_booking)],
    answer: Annotated[types.CreateMessageResult, Resolve(ask_for_summary)],
) -> list[str]:
    """Two asks, which the modern era carries in one result."""
    return [booking.traveller, summarise(text, answer)]


@server.tool()
def host_capabilities(ctx: Context) -> list[str]:
    assert ctx.client_capabilities
    return sorted(ctx.client_capabilities.model_dump(exclude_none=True))


# A tool loop with no bound of its own. The SDK has no resolver for that, so each era has a branch.

SQUARE = types.Tool(
    name="square",
    input_schema={"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
)
History = list[types.SamplingMessage]
HISTORY = TypeAdapter(History)

heard: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)


@server.tool()
def what_was_heard(task: str) -> list[dict[str, Any]]:
    """Every answer and error that `agent` has received for this task."""
    return heard[task]


@server.tool()
async def agent(task: str, ctx: Context) -> str | types.InputRequiredResult:
    if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return modern_round(task, ctx)
    return await legacy_loop(task, ctx)


async def legacy_loop(task: str, ctx: Context) -> str:
    history = [user_says(task)]
    while True:
        try:
            answer = await ctx.session.create_message(
                history, max_tokens=200, tools=[SQUARE], related_request_id=ctx.request_id
            )
        except MCPError as error:
            heard[task].append({"error": error.error.model_dump()})
            raise
        if (text := take_turn(task, history, answer.content)) is not None:
            return text


def modern_round(task: str, ctx: Context) -> str | types.InputRequiredResult:
    history = HISTORY.validate_json(ctx.request_state) if ctx.request_state else [user_says(task)]
    if ctx.input_responses:
        answer = ctx.input_responses["turn"]
        assert isinstance(answer, types.CreateMessageResult | types.CreateMessageResultWithTools)
        if (text := take_turn(task, history, answer.content)) is not None:
            return text
    params = types.CreateMessageRequestParams(messages=history, max_tokens=200, tools=[SQUARE])
    return types.InputRequiredResult(
        input_requests={"turn": types.CreateMessageRequest(params=params)},
        request_state=HISTORY.dump_json(history, by_alias=True).decode(),
    )


def take_turn(
    task: str,
    history: History,
    content: types.SamplingMessageContentBlock | list[types.SamplingMessageContentBlock],
) -> str | None:
    """Run the model's tool and extend the history, or return its final text."""
    [block] = content if isinstance(content, list) else [content]
    heard[task].append({"answer": block.type})
    if isinstance(block, types.TextContent):
        return block.text
    assert isinstance(block, types.ToolUseContent)
    square = types.TextContent(text=str(block.input["n"] ** 2))
    result = types.ToolResultContent(tool_use_id=block.id, content=[square])
    history.append(types.SamplingMessage(role="assistant", content=[block]))
    history.append(types.SamplingMessage(role="user", content=[result]))
    return None


def main(transport: str) -> None:
    warnings.simplefilter("ignore", MCPDeprecationWarning)
    if transport == "stdio":
        server.run()
        return
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
