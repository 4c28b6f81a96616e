"""A webhook endpoint that trusts only what the Standard Webhooks reference library verifies."""

import base64
import json
import queue
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler

import httpx2
import standardwebhooks

from rig.listener import Listener
from rig.process import PATIENCE
from rig.python_host import Json


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: Json | None = None
    headers: dict[str, str] = field(default_factory=dict)


APPROVE = Reply(body={"decision": "approve"})
DECLINE = Reply(body={"decision": "decline"})
QUEUED = Reply(202)
POLL = Reply(202, headers={"Location": "/decision"})


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def post_signed(url: str, body: str, secret: str, message_id: str) -> int:
    """Post a body that the reference library signed, and return the status."""
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(message_id, now, body),
    }
    return httpx2.post(url, content=body, headers=headers, trust_env=False).status_code


def call_back(approval: Json, decision: str, secret: str) -> int:
    body = json.dumps({"id": approval["id"], "decision": decision, "digest": approval["digest"]})
    return post_signed(approval["decision_url"], body, secret, f"msg_{secrets.token_hex(8)}")


class Webhook(Listener):
    """Leaving its `with` block fails if any request did not verify."""

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.secret = new_secret()
        self.on_request: Callable[[Json], Reply] = lambda _approval: APPROVE
        self.on_poll: Callable[[], Reply] = lambda: QUEUED
        self.requested: list[Json] = []
        """The `data` of every `approval.requested`, repeats included."""
        self.request_ids: list[str] = []
        """The `webhook-id` of each of those."""
        self.traceparents: list[str | None] = []
        """And the `traceparent` of each."""
        self.unverified: list[str] = []
        self.events: dict[str, queue.Queue[Json]] = {
            "approval.requested": queue.Queue(),
            "approval.closed": queue.Queue(),
        }

    @property
    def approvals(self) -> Json:
        """The `approvals` section of a config that posts here."""
        return {"webhook": {"url": f"{self.url}/hook", "secret": self.secret}}

    def next(self, event: str) -> Json:
        """Wait for the `data` of the next event of that type."""
        return self.events[event].get(timeout=PATIENCE)

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        assert not self.unverified


class _Handler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if not self._verify(body):
            return
        event, reply = json.loads(body), Reply(204)
        if event["type"] == "approval.requested":
            self.server.requested.append(event["data"])
            self.server.request_ids.append(self.headers["webhook-id"])
            self.server.traceparents.append(self.headers["traceparent"])
            reply = self.server.on_request(event["data"])
        self._send(reply)
        self.server.events[event["type"]].put(event["data"])

    def do_GET(self) -> None:
        if self._verify(b""):
            self._send(self.server.on_poll())

    def _verify(self, body: bytes) -> bool:
        verifier = standardwebhooks.Webhook(self.server.secret)
        try:
            verifier.verify(body, dict(self.headers), json_parse=False)
        except standardwebhooks.WebhookVerificationError as error:
            self.server.unverified.append(f"{self.requestline}: {error}")
            self._send(Reply(401))
            return False
        return True

    def _send(self, reply: Reply) -> None:
        body = json.dumps(reply.body).encode() if reply.body else b""
        self.send_response_only(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
