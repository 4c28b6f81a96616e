"""Three replicas on PostgreSQL behind nginx are stopped and started, one by one, under load."""

import asyncio
import itertools
import os
import time
from collections import Counter

import httpx2
import pytest

from load.rig.fleet import BalancedHost, nginx, postgres
from load.rig.messages import completion, refusal, refusal_of_call, sampling
from load.rig.reviewers import TOKEN
from load.rig.tasks import Tasks, until
from load.rig.witness import case_in
from rig.kubernetes import free_ports
from rig.process import Process

ROLLS = 10 if os.environ.get("FULL_SIZE") else 1
REVIEW = 2.2
"""Seconds. It is long enough for a reply to have become a stream."""
WORK = 0.4
"""The seconds that a model or a tool takes."""
POLICIES = {
    "host": {"sampling": {"review": ["request", "response"]}},
    "provider": {"sampling": {"review": ["response"], "answer_with": "provider"}},
    "unreviewed": {"sampling": {"review": []}},
    "tools": {"tools": {"review": ["work"]}},
    "plain": {},
}
CALLERS = {"modern": 4, "legacy": 2}
"""For each server."""


async def review_slowly(http, inbox):
    headers, due = {"authorization": f"Bearer {TOKEN}"}, {}
    while True:
        for approval in (await http.get(f"{inbox}/v1/approvals", headers=headers)).json():
            if due.setdefault(approval["id"], time.monotonic() + REVIEW) <= time.monotonic():
                decision = {"id": approval["id"], "decision": "approve"}
                await http.post(f"{inbox}/v1/decisions", headers=headers, json=decision)
        await asyncio.sleep(0.2)


class Calls:
    """Each call is a case of its own, which should run one model or one tool."""

    def __init__(self, world):
        self.runs, self.deliveries = Counter(), Counter()
        self.responses = {era: {} for era in CALLERS}
        self.is_stopping = False
        self._cases = itertools.count()
        world.server.tools |= {"ask": self._ask, "work": self._work}
        world.generate = self._run

    async def keep_calling(self, host, server):
        host.answer = self._answer
        await host.connect()
        tool = "work" if server in ("tools", "plain") else "ask"
        while not self.is_stopping:
            case = f"case-{next(self._cases)}"
            async with asyncio.timeout(40):
                self.responses[host.era][case] = await host.call(tool, case=case)

    async def _run(self, message):
        self.runs[case_in(message)] += 1
        await asyncio.sleep(WORK)
        return "Teal."

    async def _answer(self, ask):
        return completion(await self._run(ask))

    async def _work(self, call):
        await self._run(call.arguments)
        return {"content": []}

    async def _ask(self, call):
        case = call.arguments["case"]
        (response,) = await call.ask({case: sampling(case)})
        if "error" in response:
            return {"isError": True, "_meta": {"assent/refusal": refusal(response)}}
        self.deliveries[case] += 1
        return {"content": []}


@pytest.mark.timeout(120 * ROLLS)
async def test_a_roll_fails_no_modern_call_hangs_no_legacy_one_and_runs_nothing_twice(
    world, assent, tmp_path
):
    assent.ledger = world.enter_context(postgres())
    world.configure(
        servers={
            name: world.server.entry("http") | {"policy": policy}
            for name, policy in POLICIES.items()
        },
        policy={"sampling": {"rate": "1000/s", "answer_with": "host"}},
        admin={"token": TOKEN},
    )
    ports = free_ports(3)
    replicas = [await world.start("serve", "--port", str(port)) for port in ports]
    for replica in replicas:
        await replica.url("")
    inbox = world.enter_context(Process(assent.command("inbox")))
    balancer = world.enter_context(nginx(tmp_path, ports))
    http = await world.enter_async_context(httpx2.AsyncClient(trust_env=False, timeout=None))
    calls, callers, helpers = Calls(world), Tasks(), Tasks()
    world.push_async_callback(helpers.close)
    world.push_async_callback(callers.close)
    helpers.spawn(review_slowly(http, inbox.expect(r"admin port at (http://[\d.:]+)")[1]))
    for server, (era, count) in itertools.product(POLICIES, CALLERS.items()):
        for _ in range(count):
            host = BalancedHost(helpers, http, f"{balancer}/{server}/mcp", era)
            callers.spawn(calls.keep_calling(host, server))

    for replica in replicas * ROLLS:
        enough = calls.runs.total() + 40
        await until("traffic to flow", lambda enough=enough: calls.runs.total() >= enough)
        await replica.stop()
        await replica.start()
        await replica.url("")
    calls.is_stopping = True
    await until("the open calls to end", callers.are_done)
    await callers.close()

    modern, legacy = calls.responses["modern"], calls.responses["legacy"]
    failed = {era: {} for era in CALLERS}
    for era, responses in calls.responses.items():
        for case, response in responses.items():
            if response.get("result") != {"content": []}:
                failed[era][case] = refusal(response) or refusal_of_call(response)
    print(f"{len(failed['modern'])} of {len(modern)} modern calls failed")
    print(f"{len(failed['legacy'])} of {len(legacy)} legacy calls were refused")
    assert not failed["modern"]
    assert {each["reason"] for each in failed["legacy"].values()} <= {"unavailable", "pending"}
    assert {calls.runs[case] for case in modern} == {1}
    assert set(calls.runs.values()) == set(calls.deliveries.values()) == {1}
    assert not any(b"were cut" in replica.log for replica in replicas)
    await world.output("receipts", "verify")
