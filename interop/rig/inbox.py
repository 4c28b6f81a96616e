"""A reviewer in Chromium, and a host whose server asks whatever a test wants."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Page, expect

from rig.assent import SERVE_STDIO, Assent
from rig.process import PATIENCE
from rig.python_host import Host, Json
from rig.servers import ASKING

expect.set_options(timeout=PATIENCE * 1000)

NAMES = ["admin", "maria", "omar", "local", "auditor"]
TOKENS = {name: f"the-token-of-{name}-0123456789" for name in NAMES}
ADMIN = {
    "token": TOKENS["admin"],
    "approvers": [
        {"name": "maria", "token": TOKENS["maria"]},
        {"name": "auditor", "token": TOKENS["auditor"], "role": "audit"},
    ],
}
PAGES = ["", "history", "receipts", "grants", "sessions", "tools", "spend"]
HTML = "</textarea></p><script>alert(1)</script><img src=x onerror=alert(2)><h1 id=x>&amp;\"'"


def actors(assent: Assent, event: str) -> list[str]:
    return [receipt["actor"] for receipt in assent.receipts(event)]


def bearer(name: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {TOKENS[name]}"}


def prompt(*content: Json | str, **params: Any) -> Json:
    """A sampling ask with one message."""
    blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    message = {"role": "user", "content": blocks[0] if len(blocks) == 1 else blocks}
    params = {"messages": [message], "maxTokens": 100} | params
    return {"method": "sampling/createMessage", "params": params}


def elicitation(**params: Any) -> Json:
    return {"method": "elicitation/create", "params": {"message": "Please answer."} | params}


def form(**fields: Json) -> Json:
    return elicitation(requestedSchema={"type": "object", "properties": fields})


async def sign_in(page: Page, url: str, name: str = "maria") -> None:
    await page.goto(url)
    await page.get_by_label("token").fill(TOKENS[name])
    await press(page, "Sign in")
    await expect(page.locator(".who")).to_contain_text(name)


async def press(page: Page, button: str) -> None:
    """Submit a form, and wait for the next page."""
    async with page.expect_navigation():
        await page.get_by_role("button", name=button, exact=True).click()


async def follow(page: Page, link: str) -> None:
    async with page.expect_navigation():
        await page.get_by_role("link", name=link).first.click()


async def open_first(page: Page) -> None:
    """Wait for the list to show an approval, and open it."""
    async with page.expect_navigation():
        await page.locator("#queue a.row").first.click()


@dataclass
class Inbox:
    assent: Assent
    host: Host
    page: Page
    calls: list[asyncio.Task[Json]] = field(default_factory=list)

    def ask(self, ask: Json, during: str = "ask") -> asyncio.Task[Json]:
        """Have the server ask. The task ends with the reply that the server got."""

        async def call() -> Json:
            return dict((await self.host.client.call_tool(during, ask)).structured_content)

        self.calls.append(asyncio.create_task(call()))
        return self.calls[-1]

    async def give_up(self) -> None:
        """Cancel the calls that still wait."""
        for call in self.calls:
            call.cancel()
        await asyncio.gather(*self.calls, return_exceptions=True)

    async def review(self, ask: Json) -> asyncio.Task[Json]:
        """Have the server ask, and open the approval."""
        reply = self.ask(ask)
        await open_first(self.page)
        return reply

    async def pending(self) -> list[Json]:
        url = self.assent.admin_url + "v1/approvals"
        return list(await (await self.page.request.get(url, headers=bearer("admin"))).json())

    async def decide_elsewhere(self, approval: Json, name: str, **decision: Any) -> Json:
        """Post a decision with this approver's token, and return the reply."""
        url, body = self.assent.admin_url + "v1/decisions", decision | {"id": approval["id"]}
        return dict(
            await (await self.page.request.post(url, headers=bearer(name), data=body)).json()
        )

    async def decline_elsewhere(self, approval: Json) -> None:
        reply = await self.decide_elsewhere(approval, "admin", decision="decline")
        assert reply["state"] == "declined"


@asynccontextmanager
async def open_inbox(assent: Assent, page: Page, **config: Any) -> AsyncIterator[Inbox]:
    """Sampling is reviewed, an approver answers elicitations, and maria is signed in."""
    policy = {"sampling": {"review": ["request"]}, "elicitation": {"answer_with": "approver"}}
    config = {"admin": ADMIN, "policy": policy} | config
    endpoint = assent.before(ASKING, SERVE_STDIO, "--name", "docs", **config)
    host = Host()
    async with host.connect(endpoint, "legacy"):
        await sign_in(page, assent.admin_url)
        inbox = Inbox(assent, host, page)
        yield inbox
        await inbox.give_up()
