"""Spans, metrics and logs, as a collector, Prometheus and a log shipper get them."""

import json
import socket
from contextlib import asynccontextmanager
from functools import partial

import anyio
import httpx2
import pytest
from mcp import MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CreateMessageResult, Request, Result, TextContent

from rig.assent import RUN_STDIO, SERVE_HTTP, SERVE_STDIO
from rig.kubernetes import run, tool
from rig.process import PATIENCE
from rig.python_host import ANSWER, VERSIONS, decline
from rig.servers import ASKING, PYTHON
from rig.telemetry import Collector, Provider, Scrape, attributes
from rig.webhook import APPROVE, QUEUED

TRACE, HOSTS_SPAN, OTHER_SPAN = "ab" * 16, "cd" * 8, "ef" * 8
SAMPLED, UNSAMPLED = (f"00-{TRACE}-{HOSTS_SPAN}-{flags}" for flags in ("01", "00"))
OTHER_TRACE = f"00-{'12' * 16}-{OTHER_SPAN}-01"
PROMPT = "A confidential story."
REVIEWED = ["check", "review request", "chat", "review response", "deliver"]


@pytest.fixture
def collector(assent):
    """By default spans reach it only when assent exits, so reading one also proves the flush."""
    with Collector() as collector:
        assent.variables |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "600000",
        }
        yield collector


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def session(assent, host):
    """Connects the host through assent. At the end, `run` gets EOF and `serve` gets SIGTERM."""

    @asynccontextmanager
    async def session(era="modern", pairing=SERVE_HTTP, headers=None, **config):
        endpoint = assent.before(PYTHON, pairing, **config)
        async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE) as http:
            if headers:
                endpoint = streamable_http_client(endpoint, http_client=http)
            async with host.connect(endpoint, era) as client:
                yield client
        assent.close()

    return session


async def summarise(client, traceparent=None):
    meta = {"traceparent": traceparent} if traceparent else None
    result = await client.call_tool("summarise", {"text": PROMPT}, meta=meta)
    assert result.structured_content == {"result": ANSWER}


@pytest.mark.parametrize("pairing", [RUN_STDIO, SERVE_HTTP], ids=str)
async def test_one_trace_shows_an_ask_from_call_to_delivery(
    assent, session, collector, webhook, pairing, era
):
    async with session(era, pairing, approvals=webhook.approvals) as client:
        await summarise(client, SAMPLED)
    call, *retries = collector.spans("tools/call summarise")
    [ask] = collector.spans("sampling/createMessage")
    assert (call.kind, call.trace, call.parent) == ("SERVER", TRACE, HOSTS_SPAN)
    assert [retry.trace for retry in retries] == ([TRACE] if era == "modern" else [])
    assert (ask.trace, ask.parent) == (TRACE, call.id)
    assert collector.children(ask) == REVIEWED
    assert webhook.traceparents == [span.traceparent for span in collector.spans("review")]
    assert [receipt["trace_id"] for receipt in assent.receipts("delivered")] == [TRACE]
    reviews = [span.attributes for span in collector.spans("review")]
    assert [(review["assent.approval"], review["assent.decider"]) for review in reviews] == [
        (receipt["approval"], "webhook") for receipt in assent.receipts("approved")
    ]

    expected = {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": VERSIONS[era],
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "summarise",
        "network.transport": "pipe" if pairing.command == "run" else "tcp",
    }
    assert {key: call.attributes.get(key) for key in expected} == expected
    assert isinstance(call.attributes["jsonrpc.request.id"], str)
    assert call.resource["service.name"] == "assent"
    for content in (PROMPT, ANSWER, "Summarise.", webhook.secret):
        assert not any(content.encode() in post.body for post in collector.posts)


async def test_a_governed_call_is_one_tool_execution_and_its_arguments_stay_out(
    session, collector, webhook, era
):
    tools = {"review": ["summarise"], "hide": ["secret"]}
    policy = {"tools": tools, "sampling": {"review": []}}
    async with session(era, approvals=webhook.approvals, policy=policy) as client:
        await summarise(client, SAMPLED)
        with pytest.raises(MCPError):
            await client.call_tool("secret", {"text": PROMPT})
    call = collector.spans("tools/call summarise")[0]
    reviewed, hidden = collector.spans("govern")
    assert (reviewed.name, reviewed.kind, reviewed.parent) == (
        "govern summarise",
        "INTERNAL",
        call.id,
    )
    assert (reviewed.attributes["assent.outcome"], reviewed.failed) == ("returned", False)
    assert sorted(collector.children(reviewed)) == ["check", "review request"]
    assert hidden.attributes["error.type"] == "not_allowed"
    runs = [span.name for span in collector.spans() if "gen_ai.tool.name" in span.attributes]
    assert runs == [call.name] * (2 if era == "modern" else 1) + ["tools/call secret"]
    assert "assent.tool_calls" in collector.metrics()
    assert not any(PROMPT.encode() in post.body for post in collector.posts)


async def test_holds_and_decisions_at_the_terminal_stay_in_the_trace(
    assent, session, collector, webhook, era
):
    assent.variables["OTEL_BSP_SCHEDULE_DELAY"] = "20"
    webhook.on_request = lambda _approval: QUEUED
    holds = 1 if era == "modern" else 0

    def review():
        for _phase in ("request", "response"):
            approval = webhook.next("approval.requested")
            collector.wait(lambda: len(collector.spans("tools/call")) >= holds)
            run(*assent.command("approvals", "approve", approval["id"]))

    async with (
        session(era, approvals=webhook.approvals | {"hold": "1s"}) as client,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(anyio.to_thread.run_sync, review)
        await summarise(client)
    call, *retries = collector.spans("tools/call")
    [ask] = collector.spans("sampling/createMessage")
    assert (call.parent, ask.parent) == ("", call.id)
    assert {(retry.trace, retry.parent) for retry in retries} <= {(call.trace, call.id)}
    assert len(retries) >= 2 * holds  # One after the hold, and one with the answer.
    assert collector.children(ask) == REVIEWED
    for wait in collector.spans("review"):
        assert ask.start <= wait.start < wait.end <= ask.end
        assert wait.attributes["assent.outcome"] == "approved"


async def test_every_round_of_a_loop_is_in_one_trace(session, collector, host, task, era):
    host.tool_turns = 2
    async with session(era):
        await host.call("agent", task=task)
    asks = collector.spans("sampling/createMessage")
    assert [ask.attributes["assent.round"] for ask in asks] == [1, 2, 3]
    assert len({span.trace for span in asks + collector.spans("tools/call")}) == 1


async def test_a_providers_call_follows_the_genai_conventions(session, collector, provider, era):
    async with session(era, **provider.config) as client:
        await summarise(client, SAMPLED)
    [chat], [request] = collector.spans("chat"), provider.posts
    assert (chat.name, chat.kind, chat.trace) == ("chat small-1", "CLIENT", TRACE)
    assert request.headers["traceparent"] == chat.traceparent
    assert chat.attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "small-1",
        "gen_ai.request.max_tokens": 200,
        "gen_ai.response.model": "small-1-0613",
        "gen_ai.usage.input_tokens": 11,
        "gen_ai.usage.output_tokens": 7,
    }
    metrics = collector.metrics()
    assert metrics["gen_ai.client.inference.duration"].histogram.data_points[0].count == 1
    assert metrics["gen_ai.client.inference.usage.input_tokens"].sum.data_points[0].as_int == 11
    assert sum(point.as_int for point in metrics["assent.tokens"].sum.data_points) == 18
    calls = metrics["mcp.server.operation.duration"].histogram.data_points
    assert "tools/call" in [attributes(point.attributes)["mcp.method.name"] for point in calls]


async def test_errors_and_refusals_fail_their_spans(session, collector, host, era):
    host.user = decline
    async with session(era, policy={"sampling": {"rate": "1/h"}}) as client:
        await client.call_tool("fail")
        await host.error("reject")
        await host.call("book")
        await summarise(client)
        await host.error("summarise", text=PROMPT)

    def errors(name):
        return [(span.failed, span.attributes.get("error.type")) for span in collector.spans(name)]

    assert errors("tools/call fail") == [(True, "tool_error")]
    assert errors("tools/call reject") == [(True, "1234")]
    assert errors("tools/call summarise")[-1] == (True, "4290")
    assert errors("sampling/createMessage") == [(False, None), (True, "4290")]
    [form] = collector.spans("elicitation/create")
    assert (form.failed, collector.children(form)) == (False, ["check", "elicit", "deliver"])


@pytest.mark.parametrize("pairing", [SERVE_STDIO, SERVE_HTTP], ids=str)
async def test_context_in_a_header_is_the_parent_unless_meta_has_one(session, collector, pairing):
    async with session(pairing=pairing, headers={"traceparent": OTHER_TRACE}) as client:
        alone = await client.call_tool("telemetry")
        both = await client.call_tool("telemetry", meta={"traceparent": SAMPLED})
        await client.call_tool("telemetry", meta={"traceparent": "not one"})
    first, second, third = collector.spans("tools/call")
    assert (first.parent, first.links) == (third.parent, third.links) == (OTHER_SPAN, [])
    assert (second.parent, second.links) == (HOSTS_SPAN, [OTHER_SPAN])
    assert alone.structured_content["meta"] == first.traceparent
    assert both.structured_content["meta"] == SAMPLED


async def test_a_retry_in_another_trace_joins_the_first_and_links_to_its_own(session, collector):
    async with session() as client:
        call = partial(client.session.call_tool, "summarise", {"text": PROMPT})
        asked = await call(meta={"traceparent": SAMPLED}, allow_input_required=True)
        answer = CreateMessageResult(role="assistant", content=TextContent(text=ANSWER), model="m")
        await call(
            meta={"traceparent": OTHER_TRACE},
            input_responses=dict.fromkeys(asked.input_requests, answer),
            request_state=asked.request_state,
        )
    first, retry = collector.spans("tools/call")
    assert (retry.trace, retry.parent, retry.links) == (TRACE, first.id, [OTHER_SPAN])


@pytest.mark.parametrize(
    ("variables", "traceparent", "is_exported"),
    [
        ({}, UNSAMPLED, False),
        ({"OTEL_TRACES_SAMPLER": "always_on"}, UNSAMPLED, True),
        ({"OTEL_TRACES_SAMPLER": "always_off"}, SAMPLED, False),
        ({"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0"}, None, False),
        ({"OTEL_TRACES_EXPORTER": "none"}, SAMPLED, False),
        ({"OTEL_TRACES_SAMPLER": "Always_Off"}, SAMPLED, False),
        ({"OTEL_TRACES_EXPORTER": "OTLP", "OTEL_METRICS_EXPORTER": "Otlp"}, SAMPLED, True),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "HTTP/Protobuf"}, SAMPLED, True),
    ],
)
async def test_the_sampler_decides_for_a_whole_call(
    assent, session, collector, variables, traceparent, is_exported
):
    assent.variables |= variables
    async with session() as client:
        await summarise(client, traceparent)
    names = ("tools/call", "sampling", "chat")
    assert [bool(collector.spans(name)) for name in names] == [is_exported] * 3
    assert "assent.asks" in collector.metrics()


async def test_a_disabled_sdk_exports_nothing_and_passes_context_on(
    assent, session, collector, webhook
):
    assent.variables["OTEL_SDK_DISABLED"] = "true"
    async with session(approvals=webhook.approvals) as client:
        await summarise(client, SAMPLED)
        assert Scrape(assent.admin_url).sum("assent_asks_total") == 1
    assert collector.posts == []
    assert webhook.traceparents == [SAMPLED, SAMPLED]


async def test_the_collectors_credentials_go_to_it_alone(assent, session, collector, host):
    assent.variables |= {
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20all",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "authorization=Bearer%20traces",
        "OTEL_SERVICE_NAME": "sidecar",
    }
    async with session(pairing=RUN_STDIO):
        inherited = (await host.call("telemetry"))["variables"]
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in inherited
    assert [name for name in inherited if name.endswith("HEADERS")] == []
    assert {post.path: post.headers["authorization"] for post in collector.posts} == {
        "/v1/traces": "Bearer traces",
        "/v1/metrics": "Bearer all",
    }
    assert {span.resource["service.name"] for span in collector.spans()} == {"sidecar"}


@pytest.mark.parametrize("state", ["dead", "hanging"])
def test_a_lost_collector_holds_up_neither_traffic_nor_the_exit(assent, state):
    with socket.socket() as collector:
        collector.bind(("127.0.0.1", 0))
        if state == "hanging":
            collector.listen()
        assent.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600000",
            "OTEL_BSP_MAX_QUEUE_SIZE": "8",
        }
        pings = [json.dumps({"jsonrpc": "2.0", "id": n, "method": "ping"}) for n in range(200)]
        replies = run(*assent.before(ASKING, RUN_STDIO), stdin="\n".join([*pings, ""]))
    assert [json.loads(reply)["id"] for reply in replies.splitlines()] == list(range(200))


def test_a_peer_cannot_make_a_span_large(assent, collector):
    long = "x" * 100_000
    request = json.dumps({"jsonrpc": "2.0", "id": long, "method": long})
    run(*assent.before(ASKING, RUN_STDIO), stdin=f"{request}\n")
    [call] = collector.spans()
    assert len(repr(call)) < 4096


async def test_metrics_exist_from_the_start_and_count_what_happens(assent, session, host, webhook):
    while_open = []

    def approve(_approval):
        while_open.append(Scrape(assent.admin_url).sum("assent_approvals_open"))
        return APPROVE

    webhook.on_request = approve
    policy = {"sampling": {"rate": "2/h"}, "budgets": {"day": {"tokens": 1000}}}
    async with session(approvals=webhook.approvals, policy=policy) as client:
        before = Scrape(assent.admin_url)
        await summarise(client)
        await summarise(client)
        await host.error("summarise", text=PROMPT)
        after = Scrape(assent.admin_url)
    for name in (
        "assent_asks_total",
        "assent_tool_calls_total",
        "assent_tokens_total",
        "assent_approval_wait_seconds_count",
        "assent_approval_oldest_seconds",
        "assent_budget_used_ratio",
    ):
        assert before.sum(name) == 0
    assert while_open == [1] * 4
    assert after.sum("assent_asks_total") == 3
    assert after.sum("assent_asks_total", outcome="refused", reason="rate_limited") == 1
    assert after.sum("assent_approval_wait_seconds_count", phase="response") == 2
    tokens = after.sum("assent_tokens_total", model="host")
    assert after.sum("assent_budget_used_ratio", budget="day.tokens") == tokens / 1000 > 0
    assert (after.sum("assent_approvals_open"), after.sum("assent_ledger_up")) == (0, 1)
    for scrape in (before, after):
        run(tool("promtool"), "check", "metrics", stdin=scrape.text)


@pytest.mark.usefixtures("collector")
async def test_no_label_holds_a_name_that_a_peer_chose(assent, session):
    principal = {"header": "x-user"}
    async with session("legacy", headers={"x-user": "chosen-user"}, principal=principal) as client:
        await summarise(client)
        await client.call_tool("chosen-tool")
        with pytest.raises(MCPError):
            await client.session.send_request(Request(method="chosen/method", params={}), Result)
        scrape = Scrape(assent.admin_url)
    assert scrape.sum("mcp_server_operation_duration_seconds_count", mcp_method_name="_OTHER") == 1
    for name in ("chosen", "summarise", "scripted", "python-peer"):
        assert name not in scrape.text
    run(tool("promtool"), "check", "metrics", stdin=scrape.text)


async def test_json_logs_carry_trace_ids_and_no_content(assent, host, webhook):
    assent.variables = {"ASSENT_LOG_FORMAT": "json", "ASSENT_LOG": "debug"}
    policy = {"sampling": {"rate": "1/h"}}
    endpoint = assent.before(PYTHON, SERVE_STDIO, approvals=webhook.approvals, policy=policy)
    async with host.connect(endpoint, "modern") as client:
        await summarise(client, SAMPLED)
        with pytest.raises(MCPError):
            await summarise(client, SAMPLED)
    assent.close()
    lines = [json.loads(line) for line in assent.process.output.splitlines()]
    assert all({"timestamp", "level", "message"} <= line.keys() for line in lines)
    traced = [line["message"].split()[0] for line in lines if line.get("trace_id") == TRACE]
    assert traced == ["waiting", "waiting", "refused"]
    assert [receipt["trace_id"] for receipt in assent.receipts("refused")] == [TRACE]
    assert PROMPT not in assent.process.output
    assert ANSWER not in assent.process.output
