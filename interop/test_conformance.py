"""The official conformance suite: what passes directly passes through `assent serve`."""

import json
import re
import subprocess

import pytest

from rig.assent import SERVE_HTTP, SERVE_STDIO
from rig.process import environment
from rig.servers import CONFORMANCE, PACKAGES, PEERS

pytestmark = pytest.mark.timeout(180)

CLI = [
    "node",
    *("--import", (PEERS / "glob_sync.mjs").as_uri()),
    PACKAGES / "conformance/dist/index.js",
]
ASKING_SCENARIOS = {
    "tools-call-sampling",
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
}
RAISED_RATES = {"sampling": {"rate": "1000/min"}, "elicitation": {"rate": "1000/min"}}


def run_suite(url, folder):
    """The status of each (scenario, check), less those that only log."""
    command = [*CLI, "server", "--url", url, "--suite", "all", "--output-dir", folder]
    subprocess.run(command, env=environment(), check=False)
    return {
        (re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", path.parent.name)[1], check["id"]): status
        for path in folder.glob("*/checks.json")
        for check in json.loads(path.read_text())
        if (status := check["status"]) != "INFO"
    }


@pytest.fixture(scope="module")
def direct(servers, tmp_path_factory):
    return run_suite(servers.endpoint(CONFORMANCE, "http"), tmp_path_factory.mktemp("direct"))


def test_the_server_passes_every_check_directly(direct):
    assert set(direct.values()) == {"SUCCESS"}
    assert {scenario for scenario, _ in direct} >= ASKING_SCENARIOS


def test_every_check_passes_before_an_http_server(assent, direct, tmp_path):
    url = assent.before(CONFORMANCE, SERVE_HTTP, policy=RAISED_RATES)
    assert run_suite(url, tmp_path) == direct
    # Some scenarios pass whatever becomes of the answer, so ask the ledger too.
    assert len(assent.receipts("delivered")) == len(ASKING_SCENARIOS)


def test_every_check_that_applies_passes_before_a_stdio_server(assent, direct, tmp_path):
    """Replying in SSE and resuming it are an HTTP server's options. There is none here."""
    optional = {key for key in direct if key[0] == "server-sse-polling"}
    optional.add(("server-sse-multiple-streams", "server-sse-streams-functional"))
    proxied = run_suite(assent.before(CONFORMANCE, SERVE_STDIO, policy=RAISED_RATES), tmp_path)
    assert {key for key in direct if proxied.get(key) != "SUCCESS"} <= optional
    assert "FAILURE" not in proxied.values()
    assert len(assent.receipts("delivered")) == len(ASKING_SCENARIOS)
