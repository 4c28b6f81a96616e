"""Standard Webhooks, judged by its reference library in both directions.

The `webhook` fixture answers 401 to any request that the library does not verify, and fails the
test.
"""

from asyncio import create_task, to_thread

import pytest

from rig.assent import SERVE_HTTP
from rig.python_host import ANSWER
from rig.servers import PYTHON
from rig.webhook import APPROVE, POLL, QUEUED, Reply, call_back, new_secret

TEXT = 'Signed as bytes: é日🙂 "\\'


@pytest.fixture
def connection(assent, host, webhook):
    policy = {"sampling": {"review": ["request"]}}
    endpoint = assent.before(PYTHON, SERVE_HTTP, approvals=webhook.approvals, policy=policy)
    return host.connect(endpoint, "modern")


async def test_both_events_verify(connection, host, webhook):
    async with connection:
        assert await host.call("summarise", text=TEXT) == ANSWER
    assert webhook.next("approval.closed")["id"] == webhook.next("approval.requested")["id"]


async def test_a_resent_event_verifies_under_the_same_id(connection, host, webhook):
    replies = iter([Reply(503), APPROVE])
    webhook.on_request = lambda _approval: next(replies)
    async with connection:
        assert await host.call("summarise", text=TEXT) == ANSWER
    first, second = webhook.request_ids
    assert first == second


async def test_polls_verify(connection, host, webhook):
    replies = [APPROVE, QUEUED]
    webhook.on_request, webhook.on_poll = lambda _approval: POLL, replies.pop
    async with connection:
        assert await host.call("summarise", text=TEXT) == ANSWER
    assert replies == []


async def test_only_a_callback_signed_with_the_secret_decides(assent, connection, host, webhook):
    webhook.on_request = lambda _approval: QUEUED
    async with connection:
        call = create_task(host.call("summarise", text=TEXT))
        approval = await to_thread(webhook.next, "approval.requested")
        assert approval["decision_url"] == f"{assent.admin_url}v1/decisions"
        assert call_back(approval, "decline", new_secret()) == 401
        assert call_back(approval, "approve", webhook.secret) == 200
        assert await call == ANSWER
    assert [receipt["actor"] for receipt in assent.receipts("approved")] == ["webhook"]
