"""A legacy HTTP server may ask outside the call's own stream. Those asks are governed too."""

import pytest

from rig.assent import RUN_HTTP, SERVE_HTTP
from rig.python_host import ANSWER
from rig.servers import CONFORMANCE
from rig.typescript_host import visit

pytestmark = [
    pytest.mark.parametrize("pairing", [RUN_HTTP, SERVE_HTTP], ids=str),
    pytest.mark.parametrize("tool", ["sample_on_the_get_stream", "sample_on_a_resumed_stream"]),
]


@pytest.mark.parametrize("sdk", ["v1", "v2"])
def test_the_ask_is_reviewed_and_answered_once(assent, webhook, pairing, tool, sdk):
    endpoint = assent.before(CONFORMANCE, pairing, approvals=webhook.approvals)
    seen = visit(endpoint, tool, {"prompt": "Hello"}, sdk=sdk)
    assert ANSWER in seen.outcomes[0].get("text", ""), seen.outcomes
    assert [approval["phase"] for approval in webhook.requested] == ["request", "response"]
    assert len(seen.asks) == len(assent.receipts("delivered")) == 1


def test_a_forbidden_ask_never_reaches_the_host(assent, pairing, tool):
    endpoint = assent.before(CONFORMANCE, pairing, policy={"sampling": {"allow": False}})
    seen = visit(endpoint, tool, {"prompt": "Hello"})
    assert seen.asks == []
    assert seen.outcomes[0]["error"]["data"]["reason"] == "not_allowed"
