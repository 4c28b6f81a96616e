"""The official Python SDK as host and as server, in both eras and all four pairings."""

import pytest
from mcp_types import ElicitResult

from rig.assent import Pairing
from rig.python_host import ANSWER, Host, decline
from rig.servers import PYTHON
from rig.webhook import APPROVE, DECLINE

BOOKING = {"traveller": "Zoë", "seat": "window", "fallbacks": ["aisle"], "bags": 2}


def fill_in(_form):
    return ElicitResult(action="accept", content=BOOKING)


def assert_server_heard(heard, era, *, answers, refusal):
    """A legacy server is sent the refusal. The modern protocol has no way to tell it."""
    told = [{"error": refusal.model_dump()}] if era == "legacy" else []
    assert heard == [{"answer": kind} for kind in answers] + told


async def test_plain_calls_and_progress_pass_and_leave_no_receipt(assent, host, pairing, era):
    text = 'é日🙂 "quoted"\n' * 20_000
    steps = []

    async def on_progress(*step):
        steps.append(step)

    async with host.connect(assent.before(PYTHON, pairing), era) as client:
        assert await host.call("echo", text=text) == text
        await client.call_tool("count", {"to": 3}, progress_callback=on_progress)
    assert steps == [(1, 3, "step 1"), (2, 3, "step 2"), (3, 3, "step 3")]
    assert assent.listing("receipts", "list") == []


async def test_sampling_reaches_the_model_unchanged(assent, host, pairing, era):
    async with host.connect(assent.before(PYTHON, pairing), era):
        assert await host.call("summarise", text="A long story.") == ANSWER
    [prompt] = host.prompts
    prompt.pop("_meta", None)
    assert prompt == {
        "messages": [{"role": "user", "content": {"type": "text", "text": "A long story."}}],
        "systemPrompt": "Summarise.",
        "maxTokens": 200,
        "temperature": 0.25,
    }
    assert len(assent.receipts("delivered")) == 1


async def test_a_tool_loop_runs_to_its_end(assent, host, pairing, era, task):
    host.tool_turns = 3
    async with host.connect(assent.before(PYTHON, pairing), era):
        assert await host.call("agent", task=task) == ANSWER
    results = [message["content"][0] for message in host.prompts[-1]["messages"][2::2]]
    assert [result["content"][0]["text"] for result in results] == ["4", "9", "16"]
    assert len(host.prompts) == len(assent.receipts("delivered")) == 4


async def test_a_pydantic_form_reaches_the_user_unchanged(assent, servers, host, pairing, era):
    direct = Host(user=fill_in)
    async with direct.connect(servers.endpoint(PYTHON, "http"), era):
        await direct.call("book")
    host.user = fill_in
    async with host.connect(assent.before(PYTHON, pairing), era):
        assert await host.call("book") == BOOKING | {"note": None}
    [form], [expected] = host.forms, direct.forms
    assert form["message"] == expected["message"]
    assert repr(form["requestedSchema"]) == repr(expected["requestedSchema"])  # In order, too.
    assert len(assent.receipts("delivered")) == 1


async def test_a_declined_form_is_an_answer(assent, host, pairing, era):
    host.user = decline
    async with host.connect(assent.before(PYTHON, pairing), era):
        assert await host.call("book") == {"action": "decline"}
    assert assent.refusals() == []


async def test_one_call_may_ask_both_the_user_and_the_model(assent, host, pairing, era):
    host.user = fill_in
    async with host.connect(assent.before(PYTHON, pairing), era):
        assert await host.call("book_and_summarise", text="A trip.") == ["Zoë", ANSWER]
    assert len(assent.receipts("delivered")) == 2


async def test_the_server_is_not_shown_a_forbidden_capability(assent, host, pairing, era):
    endpoint = assent.before(PYTHON, pairing, policy={"sampling": {"allow": False}})
    async with host.connect(endpoint, era):
        assert await host.call("host_capabilities") == ["elicitation"]


async def test_a_refusal_carries_its_reason_and_receipt(assent, host, pairing, era, task):
    endpoint = assent.before(PYTHON, pairing, policy={"sampling": {"rate": "1/h"}})
    async with host.connect(endpoint, era):
        await host.call("agent", task=task)
        refusal = await host.error("agent", task=task)
        heard = await host.call("what_was_heard", task=task)
    assert (refusal.code, refusal.data["reason"]) == (4290, "rate_limited")
    assert refusal.data["retryAfterMs"] > 0
    assert [refusal.data["receipt"]] == [receipt["id"] for receipt in assent.receipts("refused")]
    assert len(host.prompts) == 1
    assert_server_heard(heard, era, answers=["text"], refusal=refusal)


async def test_a_runaway_loop_is_stopped(assent, host, pairing, era, task):
    host.tool_turns = 1000
    endpoint = assent.before(PYTHON, pairing, policy={"budgets": {"loop": {"rounds": 3}}})
    async with host.connect(endpoint, era):
        refusal = await host.error("agent", task=task)
        heard = await host.call("what_was_heard", task=task)
    assert (refusal.code, refusal.data["reason"]) == (4020, "budget_exhausted")
    assert (refusal.data["budget"], refusal.data["limit"]) == ("loop.rounds", 3)
    assert len(host.prompts) == 3
    assert_server_heard(heard, era, answers=["tool_use"] * 3, refusal=refusal)


async def test_a_reviewer_sees_the_prompt_then_the_answer(assent, host, webhook, pairing, era):
    model_calls = []

    def approve(_approval):
        model_calls.append(len(host.prompts))
        return APPROVE

    webhook.on_request = approve
    async with host.connect(assent.before(PYTHON, pairing, approvals=webhook.approvals), era):
        assert await host.call("summarise", text="A long story.") == ANSWER
    request, response = webhook.requested
    assert (request["phase"], response["phase"]) == ("request", "response")
    assert request["cause"] == {"method": "tools/call", "name": "summarise"}
    assert request["request"]["messages"] == host.prompts[0]["messages"]
    assert response["response"]["content"] == {"type": "text", "text": ANSWER}
    assert model_calls == [0, 1]


@pytest.mark.parametrize(("phase", "model_calls"), [("request", 0), ("response", 1)])
async def test_nothing_passes_a_declined_review(
    assent, host, webhook, pairing, era, task, phase, model_calls
):
    webhook.on_request = lambda approval: DECLINE if approval["phase"] == phase else APPROVE
    async with host.connect(assent.before(PYTHON, pairing, approvals=webhook.approvals), era):
        refusal = await host.error("agent", task=task)
        heard = await host.call("what_was_heard", task=task)
    assert (refusal.code, refusal.data["reason"]) == (-1, "declined")
    assert len(host.prompts) == model_calls
    assert_server_heard(heard, era, answers=[], refusal=refusal)


@pytest.mark.parametrize("command", ["run", "serve"])
async def test_a_server_on_the_old_sse_transport_is_reached_and_governed(assent, host, command):
    host.user = fill_in
    policy = {"sampling": {"rate": "1/h"}}
    async with host.connect(
        assent.before(PYTHON, Pairing(command, "sse"), policy=policy), "legacy"
    ):
        assert await host.call("echo", text="é日🙂") == "é日🙂"
        assert await host.call("book_and_summarise", text="A trip.") == ["Zoë", ANSWER]
        assert (await host.error("summarise", text="Again.")).data["reason"] == "rate_limited"


@pytest.mark.parametrize("command", ["run", "serve"])
async def test_a_host_that_probes_first_also_reaches_the_old_sse_transport(assent, host, command):
    async with host.connect(assent.before(PYTHON, Pairing(command, "sse")), None):
        assert await host.call("summarise", text="A long story.") == ANSWER
    assert len(assent.receipts("delivered")) == 1
