"""Receives assent's approval webhooks, shows each one, and posts a signed decision back.

HOOK_SECRET=whsec_... python receiver.py [--port 7500] [--decide approve|decline]
"""

import argparse
import json
import os
import queue
import sys
import threading
import urllib.request
import uuid
from datetime import UTC, datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

Approval = dict[str, Any]

MAX_BODY = 64 * 1024 * 1024


class Receiver(ThreadingHTTPServer):
    """Queues each verified approval once."""

    def __init__(self, port: int, signer: Webhook) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.signer = signer
        self.approvals: queue.Queue[Approval] = queue.Queue()
        self._seen: set[str] = set()
        self._lock = threading.Lock()

    def receive(self, webhook_id: str, event: dict[str, Any]) -> None:
        # assent sends an event again, under the same id, whenever it missed the reply.
        with self._lock:
            if webhook_id in self._seen:
                return
            self._seen.add(webhook_id)
        if event["type"] == "approval.requested":
            self.approvals.put(event["data"])


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        self.send_response_only(self.accept())
        self.send_header("Content-Length", "0")
        self.end_headers()

    def accept(self) -> HTTPStatus:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY:
            return HTTPStatus.BAD_REQUEST
        try:
            # The signature covers the raw bytes, so nothing may parse them first.
            event = self.server.signer.verify(self.rfile.read(int(length)), dict(self.headers))
        except WebhookVerificationError:
            return HTTPStatus.UNAUTHORIZED
        self.server.receive(self.headers["webhook-id"], event)
        # A 2xx reply with no decision in it means "queued".
        return HTTPStatus.ACCEPTED


def visible(text: str) -> str:
    """Escape what could move the cursor, hide text or reverse it. The server wrote this text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(approval: Approval) -> None:
    lines = [
        f"{approval['id']}: {approval['kind']} {approval['phase']} from {approval['server']}",
        approval["summary"],
        *(f"warning: {warning}" for warning in approval["warnings"]),
    ]
    # The request and the response are left out under `webhook.content: summary`.
    if content := approval.get(approval["phase"]):
        lines += json.dumps(content, indent=2, ensure_ascii=False).split("\n")
    print("", *map(visible, lines), sep="\n")


def ask() -> str:
    print("Approve? [y/N]")
    return "approve" if input().strip().lower() in ("y", "yes") else "decline"


def call_back(approval: Approval, decision: str, signer: Webhook) -> None:
    # With the digest, the decision fits only the content that was shown.
    body = json.dumps(
        {"id": approval["id"], "digest": approval["digest"], "decision": decision, "by": "receiver"}
    ).encode()
    message_id, now = f"msg_{uuid.uuid4().hex}", datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message_id, now, body),
    }
    request = urllib.request.Request(approval["decision_url"], body, headers)
    urllib.request.urlopen(request, timeout=15).close()


def review(approval: Approval, decision: str | None, signer: Webhook) -> None:
    show(approval)
    decision = decision or ask()
    try:
        call_back(approval, decision, signer)
    except OSError as error:  # A 409 means that it expired, or that someone else decided first.
        print(f"{approval['id']}: not recorded: {error}")
    else:
        print(f"{approval['id']}: {decision}d")


def main() -> None:
    parser = argparse.ArgumentParser(description="Decide assent's approvals at the terminal.")
    parser.add_argument("--port", type=int, default=7500)
    parser.add_argument("--decide", choices=["approve", "decline"], help="decide without asking")
    options = parser.parse_args()
    if not (secret := os.environ.get("HOOK_SECRET")):
        parser.error("set HOOK_SECRET to the value of approvals.webhook.secret")

    receiver = Receiver(options.port, Webhook(secret))
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    print(f"listening on http://127.0.0.1:{receiver.server_port}/")
    while True:
        review(receiver.approvals.get(), options.decide, receiver.signer)


if __name__ == "__main__":
    try:
        main()
    except (KeyboardInterrupt, EOFError):
        sys.exit(130)
