"""Both official TypeScript clients before the reference server, which speaks the legacy era."""

import pytest

from rig.python_host import ANSWER
from rig.servers import EVERYTHING
from rig.typescript_host import visit

LINK = {"url": "https://example.com/connect", "elicitationId": "link-1"}
ONLY_GITHUB = {"elicitation": {"url_hosts": ["github.com"]}}


@pytest.fixture
def direct(servers):
    return servers.endpoint(EVERYTHING, "http")


@pytest.mark.parametrize("sdk", ["v1", "v2"])
def test_sampling_passes_unchanged(assent, direct, pairing, sdk):
    call = ("trigger-sampling-request", {"prompt": "Hello"})
    seen = visit(assent.before(EVERYTHING, pairing), *call, sdk=sdk)
    expected = visit(direct, *call, sdk=sdk)
    assert (seen.asks, seen.outcomes) == (expected.asks, expected.outcomes)
    assert ANSWER in seen.outcomes[0]["text"]
    assert len(assent.receipts("delivered")) == 1


def test_the_form_with_every_field_type_passes_unchanged(assent, direct, pairing):
    seen = visit(assent.before(EVERYTHING, pairing), "trigger-elicitation-request")
    expected = visit(direct, "trigger-elicitation-request")
    assert (repr(seen.asks), seen.outcomes) == (repr(expected.asks), expected.outcomes)
    assert "Name: Ada Lovelace" in seen.outcomes[0]["text"]
    assert len(assent.receipts("delivered")) == 1


def test_a_link_reaches_the_user(assent, pairing):
    seen = visit(assent.before(EVERYTHING, pairing), "trigger-url-elicitation", LINK)
    [ask] = seen.asks
    assert ask.items() >= (LINK | {"mode": "url"}).items()
    assert "User completed the URL elicitation" in seen.outcomes[0]["text"]
    assert len(assent.receipts("delivered")) == 1


def test_a_link_to_another_host_is_refused(assent, pairing):
    endpoint = assent.before(EVERYTHING, pairing, policy=ONLY_GITHUB)
    seen = visit(endpoint, "trigger-url-elicitation", LINK)
    assert seen.asks == []
    assert seen.outcomes[0]["isError"]
    assert "4030" in seen.outcomes[0]["text"]
    assert assent.refusals() == ["unsafe_url"]


def test_a_link_in_an_error_reaches_the_host_and_the_retry_succeeds(assent, pairing):
    endpoint = assent.before(EVERYTHING, pairing)
    seen = visit(endpoint, "trigger-url-elicitation", LINK | {"errorPath": True}, attempts=2)
    first, retry = seen.outcomes
    assert first["error"]["code"] == -32042
    [link] = first["error"]["data"]["elicitations"]
    assert link["url"] == "https://modelcontextprotocol.io"
    assert not retry["isError"]
    assert len(assent.receipts("admitted")) == 2


def test_a_refusal_replaces_an_error_that_links_to_another_host(assent, pairing):
    endpoint = assent.before(EVERYTHING, pairing, policy=ONLY_GITHUB)
    [outcome] = visit(endpoint, "trigger-url-elicitation", LINK | {"errorPath": True}).outcomes
    assert (outcome["error"]["code"], outcome["error"]["data"]["reason"]) == (4030, "unsafe_url")
    assert "elicitations" not in outcome["error"]["data"]


def test_only_the_tools_that_ask_through_tasks_are_no_longer_offered(assent, direct, pairing):
    call = ("echo", {"message": "Hello"})
    offered = visit(assent.before(EVERYTHING, pairing), *call).tools
    assert set(offered) ^ set(visit(direct, *call).tools) == {
        "trigger-sampling-request-async",
        "trigger-elicitation-request-async",
    }
    assert "trigger-sampling-request-async" not in offered
