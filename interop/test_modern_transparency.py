"""MCP 2026-07-28 on the Python SDK: a host sees the same through assent as it does directly."""

from itertools import count

import anyio
import pytest
from mcp import MCPError

from rig.assent import RUN_HTTP, SERVE_HTTP
from rig.python_host import Host, plain
from rig.servers import PYTHON


@pytest.fixture
def same(assent, servers, pairing):
    """Runs a probe directly and through assent, and returns what both saw."""

    async def observe(probe, endpoint):
        async with Host().connect(endpoint, "modern") as client:
            return await probe(client)

    async def compare(probe):
        direct = await observe(probe, servers.endpoint(PYTHON, pairing.transport))
        assert await observe(probe, assent.before(PYTHON, pairing)) == direct
        return direct

    return compare


async def test_discovery_and_tools(same):
    async def probe(client):
        return {
            "server": plain(client.server_info),
            "capabilities": plain(client.server_capabilities),
            "tools": plain(await client.list_tools()),
            "result": plain(await client.call_tool("echo", {"text": "é日🙂"})),
        }

    assert (await same(probe))["result"]["structuredContent"] == {"result": "é日🙂"}


async def test_prompts(same):
    async def probe(client):
        prompt = await client.get_prompt("greet", {"name": "Zoë"})
        return plain(await client.list_prompts()), plain(prompt)

    _, prompt = await same(probe)
    assert prompt["messages"][0]["content"]["text"] == "Greet Zoë."


async def test_resources(same):
    async def probe(client):
        return [
            plain(await client.list_resources()),
            plain(await client.list_resource_templates()),
            plain(await client.read_resource("notes://logo")),
            # The URI is mirrored in `Mcp-Name`, where this one needs encoding.
            plain(await client.read_resource("notes://page/日本")),
        ]

    assert (await same(probe))[-1]["contents"][0]["text"] == "All about 日本."


async def test_errors(same):
    async def error_of(call):
        with pytest.raises(MCPError) as raised:
            await call
        return plain(raised.value.error)

    async def probe(client):
        return {
            "own error": await error_of(client.call_tool("reject")),
            "unknown prompt": await error_of(client.get_prompt("missing")),
            "unknown resource": await error_of(client.read_resource("notes://missing")),
            "bad state": await error_of(client.call_tool("book", request_state="stale")),
            "failed tool": plain(await client.call_tool("fail")),
            "unknown tool": plain(await client.call_tool("missing")),
            "bad arguments": plain(await client.call_tool("echo", {"text": []})),
        }

    seen = await same(probe)
    assert seen["own error"]["data"] == {"retry": ["tomorrow"]}
    assert seen["failed tool"]["isError"]


async def test_progress_of_concurrent_calls(same):
    async def probe(client):
        steps = {2: [], 3: []}

        async def watch(to):
            async def on_progress(progress, _total, _message):
                steps[to].append(progress)

            await client.call_tool("count", {"to": to}, progress_callback=on_progress)

        async with anyio.create_task_group() as calls:
            for to in steps:
                calls.start_soon(watch, to)
        return steps

    assert await same(probe) == {2: [1, 2], 3: [1, 2, 3]}


async def test_subscriptions(same):
    async def probe(client):
        wanted = {"tools_list_changed": True, "resource_subscriptions": ["notes://logo"]}
        async with client.listen(**wanted) as subscription:
            await client.call_tool("touch", {"uri": "notes://logo"})
            events = [await anext(subscription), await anext(subscription)]
            return plain(subscription.honored), [type(event).__name__ for event in events]

    _, events = await same(probe)
    assert events == ["ResourceUpdated", "ToolsListChanged"]


async def test_cancellation(same, task):
    visits = count()

    async def probe(client):
        arguments = {"task": f"{task}.{next(visits)}"}
        with anyio.CancelScope() as call:

            async def cancel(*_progress):
                call.cancel()

            await client.call_tool("hang", arguments, progress_callback=cancel)
        return (await client.call_tool("await_cancellation", arguments)).structured_content

    assert await same(probe) == {"result": "cancelled"}


@pytest.mark.parametrize("pairing", [RUN_HTTP, SERVE_HTTP], ids=str)
@pytest.mark.parametrize("listed", [True, False], ids=["listed", "unlisted"])
async def test_parameters_mirrored_in_headers(same, listed):
    """A stdio host sends no headers, so under `run` it is assent that derives them."""

    async def probe(client):
        if listed:
            await client.list_tools()
        calls = [{"region": region, "shard": 42, "live": True} for region in ("eu", "Zürich", " x")]
        return [(await client.call_tool("locate", call)).structured_content for call in calls]

    ascii_region, encoded_region, _ = await same(probe)
    assert ascii_region == {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "locate",
        "mcp-param-region": "eu",
        "mcp-param-shard": "42",
        "mcp-param-live": "true",
    }
    assert encoded_region["mcp-param-region"] == "=?base64?WsO8cmljaA==?="
