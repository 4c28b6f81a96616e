"""A review that outlasts the TypeScript SDKs' 60 s time-outs is not wasted."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from rig.assent import PAIRINGS, RUN_STDIO, SERVE_STDIO, Assent, Pairing
from rig.python_host import ANSWER
from rig.servers import EVERYTHING, TYPESCRIPT
from rig.typescript_host import visit
from rig.webhook import APPROVE, POLL, QUEUED, Webhook

pytestmark = [pytest.mark.slow, pytest.mark.timeout(200)]

REVIEW_SECONDS = 90
PEERS = {"v1": (EVERYTHING, "trigger-sampling-request"), "v2": (TYPESCRIPT, "summarise")}


class Case(NamedTuple):
    sdk: str
    era: str
    pairing: Pairing

    def __str__(self):
        return f"{self.sdk}-{self.era}-{self.pairing}"


CASES = [
    *(Case("v2", "modern", pairing) for pairing in PAIRINGS),
    *(Case("v1", "legacy", pairing) for pairing in PAIRINGS),
    # Over HTTP, SDK 2 serves the legacy era without sessions, and so without asks.
    *(Case("v2", "legacy", pairing) for pairing in (RUN_STDIO, SERVE_STDIO)),
]


def review_slowly(webhook):
    requested_at = []

    def on_request(_approval):
        requested_at.append(time.monotonic())
        return POLL

    def on_poll():
        return APPROVE if time.monotonic() - requested_at[0] >= REVIEW_SECONDS else QUEUED

    webhook.on_request, webhook.on_poll = on_request, on_poll


@pytest.fixture(scope="module")
def runs(request, servers, tmp_path_factory):
    """Starts every selected case at once, so that together they cost one review."""
    selected = [item for item in request.session.items if item.module is request.module]
    with ExitStack() as stack, ThreadPoolExecutor(len(CASES)) as pool:

        def start(case):
            webhook = stack.enter_context(Webhook())
            review_slowly(webhook)
            assent = stack.enter_context(Assent(tmp_path_factory.mktemp(str(case)), servers))
            server, tool = PEERS[case.sdk]
            policy = {"sampling": {"review": ["request"]}}
            endpoint = assent.before(
                server, case.pairing, approvals=webhook.approvals, policy=policy
            )
            options = {"sdk": case.sdk, "era": case.era, "attempts": 2}
            return assent, webhook, pool.submit(visit, endpoint, tool, {"prompt": "Hi"}, **options)

        yield {case: start(case) for case in (item.callspec.params["case"] for item in selected)}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_slow_review_ends_in_one_prompt_one_model_call_and_a_result(runs, case):
    assent, webhook, host = runs[case]
    seen = host.result()
    assert ANSWER in seen.outcomes[-1].get("text", ""), seen.outcomes
    assert len(webhook.requested) == 1
    assert len(seen.asks) == 1
    # A modern call is kept alive. A legacy caller gives up, and its retry resumes the parked ask.
    retries = 1 if case.era == "legacy" else 0
    assert len(seen.outcomes) == 1 + retries
    assert len(assent.receipts("parked")) == len(assent.receipts("resumed")) == retries
