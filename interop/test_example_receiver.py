"""`examples/receiver`, run as its README says."""

import json
import sys
from asyncio import create_task, to_thread
from contextlib import ExitStack

import pytest

from rig.assent import RUN_HTTP, SERVE_HTTP
from rig.process import Process
from rig.python_host import ANSWER
from rig.servers import INTEROP, PYTHON
from rig.webhook import new_secret, post_signed

SCRIPT = INTEROP.parent / "examples/receiver/receiver.py"
SECRET = new_secret()


@pytest.fixture
def start():
    """Starts the receiver, and returns it with the config section that posts to it."""
    with ExitStack() as stack:

        def start(*flags):
            command = [sys.executable, "-u", str(SCRIPT), "--port", "0", *flags]
            receiver = stack.enter_context(Process(command, {"HOOK_SECRET": SECRET}))
            url = receiver.expect(r"listening on (\S+)")[1]
            return receiver, {"webhook": {"url": url, "secret": SECRET}}

        yield start


async def test_a_flag_decides_both_stages(assent, host, start):
    _, approvals = start("--decide", "approve")
    async with host.connect(assent.before(PYTHON, SERVE_HTTP, approvals=approvals), "modern"):
        assert await host.call("summarise", text="A long story.") == ANSWER
    assert [receipt["by"] for receipt in assent.receipts("approved")] == ["receiver"] * 2


async def test_under_run_the_inbox_takes_the_callback(assent, host, start):
    _, approvals = start("--decide", "approve")
    admin = {"public_url": assent.inbox(approvals=approvals)}
    endpoint = assent.before(PYTHON, RUN_HTTP, approvals=approvals, admin=admin)
    async with host.connect(endpoint, "modern"):
        assert await host.call("summarise", text="A long story.") == ANSWER
    assert len(assent.receipts("approved")) == 2


async def test_a_person_decides_after_seeing_control_characters_escaped(assent, host, start):
    receiver, approvals = start()
    async with host.connect(assent.before(PYTHON, SERVE_HTTP, approvals=approvals), "modern"):
        call = create_task(host.error("summarise", text="Zoë \x1b[2J \x9b \u202e"))
        await to_thread(receiver.expect, r"Approve\?")
        receiver.type("y")
        await to_thread(receiver.expect, r"(?s)sampling response.*Approve\?")
        receiver.type("n")
        assert (await call).data["reason"] == "declined"
    assert r"Zoë \u001b[2J \x9b \u202e" in receiver.output
    assert len(host.prompts) == 1


def test_repeated_and_wrongly_signed_events_are_not_shown(assent, start):
    receiver, approvals = start("--decide", "approve")
    approval = {
        "kind": "sampling",
        "phase": "request",
        "server": "docs",
        "summary": "docs asks the model",
        "warnings": [],
        "digest": "sha256:0",
        "decision_url": f"{assent.inbox(approvals=approvals)}v1/decisions",
    }

    def send(name, secret):
        event = {"type": "approval.requested", "data": approval | {"id": name}}
        return post_signed(approvals["webhook"]["url"], json.dumps(event), secret, f"msg_{name}")

    assert send("forged", new_secret()) == 401
    assert [send(name, SECRET) for name in ("first", "first", "last")] == [202] * 3
    receiver.expect("last: not recorded: HTTP Error 404")
    assert receiver.output.count("first: sampling") == 1
    assert "forged" not in receiver.output
