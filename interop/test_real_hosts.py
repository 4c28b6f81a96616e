"""Claude Code, Codex, Gemini CLI and opencode, headless, before the reference server."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from rig.assent import RUN_STDIO
from rig.real_hosts import HOSTS, claude, codex, gemini, opencode
from rig.sandbox import PROVIDER_ANSWER, Call
from rig.servers import EVERYTHING

pytestmark = pytest.mark.timeout(120)

SAMPLE = Call("trigger-sampling-request", {"prompt": "Name a colour."})
FILL_IN = Call("trigger-elicitation-request", {})
FILLED_IN = json.dumps({"action": "accept", "content": {"name": "Ada Lovelace"}})

# The table in docs/hosts.md says the same.
DECLARES = {
    claude: {"elicitation", "roots"},
    codex: {"elicitation"},
    gemini: {"roots"},
    opencode: {"roots"},
}
CANCEL_EVERY_FORM = [claude, codex]
CANCEL = '"action":"cancel"'


@pytest.mark.parametrize("real_host", HOSTS)
def test_sampling_waits_for_the_terminal(assent, sandbox, real_host):
    server = assent.before(EVERYTHING, RUN_STDIO, *sandbox.model_flags)
    conversation = sandbox.start(real_host, server, SAMPLE)
    declared = conversation.sent('"method":"initialize"')["params"]["capabilities"]
    assert declared.keys() & {"elicitation", "roots", "sampling"} == DECLARES[real_host]

    if real_host in CANCEL_EVERY_FORM:
        conversation.sent(CANCEL)  # Its answer to assent's dialog.
        assert assent.refusals() == []
    approval = assent.open_approval()
    assert (approval["kind"], approval["phase"]) == ("sampling", "request")
    assert sandbox.sampled() == []

    assent.output("approvals", "approve", approval["id"])
    [result] = conversation.results()
    assert PROVIDER_ANSWER in result
    [request] = sandbox.sampled()
    assert SAMPLE.arguments["prompt"] in json.dumps(request["messages"])


@pytest.mark.parametrize("real_host", CANCEL_EVERY_FORM)
def test_a_form_that_the_host_cancels_passes_to_a_reviewer(assent, sandbox, real_host):
    server = assent.before(EVERYTHING, RUN_STDIO, policy={"elicitation": {"answer_with": "auto"}})
    conversation = sandbox.start(real_host, server, FILL_IN)
    conversation.sent(CANCEL)

    assent.output("approvals", "approve", assent.open_approval()["id"], "--answer", FILLED_IN)
    [result] = conversation.results()
    assert "Name: Ada Lovelace" in result


@pytest.mark.parametrize("real_host", HOSTS)
def test_under_headless_only_a_reviewer_gets_the_form(assent, sandbox, real_host):
    server = assent.before(EVERYTHING, RUN_STDIO, "--headless")
    conversation = sandbox.start(real_host, server, FILL_IN)
    conversation.sent('"method":"tools/call"')

    assent.output("approvals", "approve", assent.open_approval()["id"], "--answer", FILLED_IN)
    [result] = conversation.results()
    assert "Name: Ada Lovelace" in result
    assert CANCEL not in conversation.wire.output


@pytest.mark.parametrize("real_host", HOSTS)
def test_a_host_starts_its_server_from_a_wrapped_file(
    assent, sandbox, servers, tmp_path, real_host
):
    def wrapped(server, model_url):
        launch = real_host(server, model_url)
        [(name, content)] = launch.files.items()
        file = tmp_path / Path(name).name
        file.write_text(content)
        assert "wrapped 1 server" in assent.output("wrap", str(file), "--headless")
        return replace(launch, files={name: file.read_text()})

    assent.configure()
    conversation = sandbox.start(wrapped, servers.endpoint(EVERYTHING, "stdio"), FILL_IN)
    conversation.sent('"method":"tools/call"')

    content = json.dumps({"name": "Ada Lovelace"})
    assent.output("approvals", "approve", assent.open_approval()["id"], "--answer", content)
    [result] = conversation.results()
    assert "Name: Ada Lovelace" in result
