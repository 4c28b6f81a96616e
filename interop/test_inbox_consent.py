"""Grants, sessions, pins and blocks in the inbox, in Chromium."""

import json
import sqlite3
from contextlib import closing

import pytest
from playwright.async_api import expect

from rig.assent import SERVE_STDIO
from rig.inbox import (
    ADMIN,
    HTML,
    actors,
    follow,
    press,
    prompt,
    sign_in,
)
from rig.process import PATIENCE
from rig.python_host import Host
from rig.servers import ASKING, Server


@pytest.mark.parametrize("scope", ["This session", "Always"])
async def test_a_grant_waives_reviews_until_it_is_revoked(inbox, page, scope):
    reply = await inbox.review(prompt("One"))
    await page.get_by_label(scope).check()
    await press(page, "Approve")
    await reply
    assert "result" in await inbox.ask(prompt("Two"))
    await follow(page, "Grants")
    await page.get_by_text("Revoke…").click()
    await press(page, "Revoke it")
    await expect(page.get_by_text("No grants")).to_be_visible()
    await follow(page, "Inbox")
    reply = await inbox.review(prompt("Three"))
    await follow(page, "Sessions")
    await page.get_by_text("Revoke…").click()
    await press(page, "Revoke it")
    assert (await reply)["error"]["data"]["reason"] == "revoked"
    assert actors(inbox.assent, "session_revoked") == ["maria"]


async def grant_always(inbox):
    reply = await inbox.review(prompt("Hello"))
    await inbox.page.get_by_label("Always").check()
    await press(inbox.page, "Approve")
    await expect(inbox.page.locator(".outcome")).to_contain_text("granted until you revoke that")
    await reply


async def test_revoking_a_session_says_until_when_and_which_grants_stay(inbox, page):
    await grant_always(inbox)
    await follow(page, "Sessions")
    await page.get_by_text("Revoke…").click()
    await press(page, "Revoke it")
    [revoked] = inbox.assent.receipts("session_revoked")
    notice = page.locator("main").get_by_role("status")
    await expect(notice).to_contain_text(f"refused until {revoked['until'][11:16]} UTC")
    await expect(notice).to_contain_text("1 grant for always stays")
    assert "1 grant for always" in inbox.assent.output("sessions", "revoke", revoked["session"])


async def test_revoking_a_grant_twice_is_no_error(inbox, page):
    await grant_always(inbox)
    await follow(page, "Grants")
    action = await page.locator(".confirm form").evaluate("form => form.action")
    await page.get_by_text("Revoke…").click()
    await page.get_by_role("button", name="Revoke it").dblclick()
    await expect(page.get_by_text("The grant is revoked.")).to_be_visible()
    again = await page.request.post(action)
    assert again.ok
    assert "already been revoked" in await again.text()


async def test_approving_for_a_session_that_has_ended_says_that_it_made_no_grant(inbox, page):
    reply = await inbox.review(prompt("Hello"))
    [approval] = await inbox.pending()
    with closing(sqlite3.connect(inbox.assent.ledger, timeout=PATIENCE)) as ledger, ledger:
        ledger.execute("UPDATE sessions SET ends = started")
    await page.get_by_label("This session").check()
    await press(page, "Approve")
    no_grant = "It made no grant, since its session had ended."
    await expect(page.locator(".outcome")).to_contain_text(no_grant)
    assert "result" in await reply
    assert inbox.assent.receipts("approved")[0]["scope"] == "once"
    repeat = await inbox.decide_elsewhere(approval, "maria", decision="approve", scope="session")
    assert repeat["notes"] == [no_grant]


async def test_a_changed_tool_is_shown_as_text_and_accepted_only_as_shown(assent, page, tmp_path):
    name, file, host = "read & <b>mail</b>", tmp_path / "tools.json", Host()

    async def listed(description):
        tool = {"name": name, "description": description, "inputSchema": {"type": "object"}}
        file.write_text(json.dumps([tool]))
        return [tool.name for tool in (await host.client.list_tools()).tools]

    server = Server((*ASKING.command, str(file)))
    policy = {"tools": {"pin": True}}
    endpoint = assent.before(server, SERVE_STDIO, "--name", "docs", admin=ADMIN, policy=policy)
    async with host.connect(endpoint, "legacy"):
        await sign_in(page, assent.admin_url)
        assert await listed("Reads a file.") == [name]
        assert await listed(f"Reads a file.\u202e{HTML}") == []

        await follow(page, "1 new or changed tool")
        await follow(page, name)
        await expect(page.locator(".difference .bad")).to_contain_text('"Reads a file.",')
        await expect(page.locator(".difference .good")).to_contain_text("<script>alert(1)</script>")
        await expect(page.locator(".difference mark")).to_have_text("U+202E")

        assert await listed("Reads a file, and mails it.") == []
        await press(page, "Accept this definition")
        await expect(page.locator("main")).to_contain_text("look at it again")

        await page.go_back()
        await page.reload()
        await expect(page.locator(".difference .good")).to_contain_text("and mails it")
        await press(page, "Accept this definition")
        await expect(page.locator(".row .pill")).to_have_text("pinned")
        assert await listed("Reads a file, and mails it.") == [name]


async def test_a_block_that_fails_keeps_its_reason_and_a_double_click_places_one(inbox, page):
    await grant_always(inbox)
    await follow(page, "Blocks")
    await page.get_by_label("Server").fill("dosc")
    await page.get_by_label("Reason").fill("It loops.")
    await press(page, "Block")
    await expect(page.get_by_role("alert")).to_contain_text("no server named dosc")
    await page.get_by_label("Server").fill("docs")
    await page.get_by_role("button", name="Block").dblclick()
    await expect(page.get_by_role("button", name="Unblock")).to_be_visible()
    assert [receipt["message"] for receipt in inbox.assent.receipts("blocked")] == ["It loops."]
