"""The list of open approvals, and how pages keep up to date, in Chromium."""

import asyncio
import re
import sqlite3
from contextlib import closing

from playwright.async_api import expect

from rig.assent import SERVE_STDIO
from rig.inbox import (
    ADMIN,
    Inbox,
    follow,
    form,
    open_first,
    press,
    prompt,
    sign_in,
)
from rig.process import PATIENCE
from rig.python_host import Host
from rig.servers import ASKING


async def test_the_list_updates_itself_and_keeps_the_focus(inbox, page):
    rows = page.locator("#queue a.row")
    replies = []
    for number in (1, 2):
        replies.append(inbox.ask(prompt(f"Ask {number}")))
        await expect(rows).to_have_count(number)
    await expect(page).to_have_title(re.compile(r"^\(2\)"))
    await rows.last.focus()
    first, second = await inbox.pending()
    await inbox.decline_elsewhere(first)
    await expect(rows).to_have_count(1)
    await expect(rows).to_be_focused()
    await inbox.decline_elsewhere(second)
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await asyncio.gather(*replies)


async def test_a_decision_elsewhere_shows_at_once_and_keeps_what_was_typed(inbox, page):
    reply = await inbox.review(prompt("Hello"))
    await page.get_by_label("Reason").fill("half a thou")
    await inbox.decline_elsewhere(*await inbox.pending())
    await expect(page.locator("#status")).to_have_text("declined by admin")
    await expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    await expect(page.get_by_label("Reason")).to_have_value("half a thou")
    await expect(page.get_by_label("Reason")).to_be_focused()
    await reply


async def test_ten_thousand_open_approvals_are_paged(inbox, page, tmp_path):
    reply = inbox.ask(prompt("Hello"))
    await expect(page.locator("#queue a.row")).to_have_count(1)
    [real] = await inbox.pending()
    with closing(sqlite3.connect(tmp_path / "ledger.db", timeout=PATIENCE)) as ledger, ledger:
        ledger.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 9999) "
            "INSERT INTO approvals (id, state, created, expires, record) "
            "SELECT id || i, state, created, expires, json_set(record, '$.id', id || i) "
            "FROM n, approvals"
        )
    await expect(page.locator("#waiting")).to_have_text("10,000")
    seen = set()
    for _ in range(3):
        seen.update(await page.locator("#queue li").evaluate_all("all => all.map(li => li.id)"))
        await follow(page, "Next page")
    assert len(seen) == 150
    await inbox.decline_elsewhere(real)
    await reply


async def test_rows_tell_approvals_apart_and_name_a_server_without_its_digest(assent, page):
    policy = {"sampling": {"review": ["request"]}, "elicitation": {"answer_with": "approver"}}
    endpoint, host = assent.before(ASKING, SERVE_STDIO, admin=ADMIN, policy=policy), Host()
    async with host.connect(endpoint, "legacy"):
        await sign_in(page, assent.admin_url)
        inbox = Inbox(assent, host, page)
        for number, ask in enumerate([prompt("\n\nSummarise\nthe <b>news"), form()], 1):
            inbox.ask(ask)
            await expect(page.locator("#queue a.row")).to_have_count(number)
        await expect(page.locator(".excerpt")).to_have_text(
            ["Summarise the <b>news", "Please answer."]
        )
        digest = re.search(r"[0-9a-f]{6,}$", (await inbox.pending())[0]["server"])[0]
        await expect(page.locator("main")).not_to_contain_text(digest)
        await open_first(page)
        await page.get_by_label("Always").check()
        await press(page, "Approve")
        for section in ("Grants", "Sessions"):
            await follow(page, section)
            await expect(page.locator(".row")).not_to_contain_text(digest)
        await inbox.give_up()


async def test_every_page_has_the_count_in_its_title(inbox, page):
    await follow(page, "Grants")
    reply = inbox.ask(prompt("Hello"))
    await expect(page).to_have_title("(1) Grants · assent")
    await inbox.decline_elsewhere(*await inbox.pending())
    await expect(page).to_have_title("Grants · assent")
    await reply


async def test_a_reviewer_who_asks_for_it_is_notified_of_each_new_approval(inbox, page):
    await page.context.grant_permissions(["notifications"])
    await page.add_init_script(
        """window.told = [];
        window.Notification = class extends Notification {
          constructor(title, options) { super(title, options); told.push(this); }
        };"""
    )
    await follow(page, "Grants")
    inbox.ask(prompt("Before"))
    await expect(page).to_have_title(re.compile(r"^\(1\)"))
    await page.get_by_role("button", name="Notify me").click()
    await expect(page.get_by_role("button", name="Notifications on")).to_be_visible()
    assert await page.evaluate("told.length") == 0

    inbox.ask(prompt("After"))
    await expect(page).to_have_title(re.compile(r"^\(2\)"))
    told = await page.evaluate("told.map(each => [each.title, each.body])")
    assert told == [["2 approvals are waiting", "docs asks the model for up to 100 tokens"]]
    async with page.expect_navigation():
        await page.evaluate("told[0].dispatchEvent(new Event('click'))")
    await expect(page.locator(".conversation")).to_contain_text("After")
