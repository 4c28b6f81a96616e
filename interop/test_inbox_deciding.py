"""Deciding in the inbox, and what it then says, in Chromium."""

import asyncio
import json
import re

import pytest
from playwright.async_api import expect

from rig.inbox import (
    actors,
    follow,
    form,
    open_first,
    open_inbox,
    press,
    prompt,
    sign_in,
)
from rig.python_host import ANSWER


async def test_approving_both_phases_runs_the_ask_and_leaves_a_history(assent, page):
    policy = {"sampling": {"review": ["request", "response"]}}
    async with open_inbox(assent, page, policy=policy) as inbox:
        reply = await inbox.review(prompt("Hello"))
        await expect(page.locator(".facts")).to_contain_text("tools/call ask")
        assert inbox.host.prompts == []
        await press(page, "Approve")
        await open_first(page)
        await expect(page.locator(".conversation .text")).to_have_text([ANSWER, "Hello"])
        await press(page, "Approve")
        assert (await reply)["result"]["content"]["text"] == ANSWER
    assert actors(assent, "approved") == ["maria", "maria"]
    await follow(page, "History")
    await page.locator("summary").first.click()
    await expect(page.locator("details[open] .story")).to_contain_text("delivered")
    await follow(page, "The receipts in full")
    await expect(page.locator("summary")).to_have_count(len(assent.listing("receipts", "list")))
    await follow(page, "Spend")
    await expect(page.locator(".chart rect")).to_have_count(1)
    await expect(page.locator(".row", has_text="docs")).to_contain_text("of 5,000,000 tokens")


async def test_the_keyboard_alone_approves_and_declines_with_a_reason(inbox, page):
    async def keys(*names):
        for name in names:
            await page.keyboard.press(name)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")

    replies = []
    for number in (1, 2):
        replies.append(inbox.ask(prompt(f"Ask {number}")))
        await expect(page.locator("#queue a.row")).to_have_count(number)
    await keys("j", "j")
    await keys("d", *"dead")
    await expect(page.locator("#queue a.row")).to_be_focused()
    await keys()
    await keys("a")
    first, second = await asyncio.gather(*replies)
    assert ("result" in first, second["error"]["code"]) == (True, -1)
    assert [receipt["message"] for receipt in inbox.assent.receipts("declined")] == ["dead"]


async def test_it_works_without_javascript(inbox, page, stranger):
    reply = await inbox.review(prompt("Hello"))
    [approval] = await inbox.pending()
    await sign_in(stranger, f"{inbox.assent.admin_url}approvals/{approval['id']}", "admin")
    await press(stranger, "Approve")
    assert "result" in await reply
    assert actors(inbox.assent, "approved") == ["admin"]


async def test_a_decision_needs_the_digest_that_was_shown(inbox, page):
    reply = await inbox.review(prompt("Hello"))
    for digest, status in [({}, 400), ({"digest": "sha256:" + "0" * 64}, 409)]:
        response = await page.request.post(page.url, form={"decision": "approve"} | digest)
        assert response.status == status
    await press(page, "Decline")
    assert "error" in await reply


@pytest.mark.parametrize("sentence", ["not a good one", "a good one", "what a", "ok, and a"])
async def test_words_that_are_typed_outside_a_field_decide_nothing(inbox, page, sentence):
    await inbox.review(prompt("Hello"))
    url = page.url
    await page.keyboard.type(sentence + " \n")
    await assert_undecided(inbox, url)


async def test_enter_in_a_field_decides_nothing(inbox, page):
    await inbox.review(form(name={"type": "string"}))
    url = page.url
    for label in ("name", "Reason"):
        await page.get_by_label(label).press("Enter")
    await assert_undecided(inbox, url)


async def assert_undecided(inbox, url):
    """A decision that a key had started would be on record before this one."""
    assert inbox.page.url == url
    await inbox.page.get_by_label("Reason").fill("On purpose.")
    await press(inbox.page, "Decline")
    assert [receipt["message"] for receipt in inbox.assent.receipts("declined")] == ["On purpose."]


async def test_the_reason_for_approving_reaches_the_receipt(inbox, page):
    reply = await inbox.review(prompt("Hello"))
    await page.get_by_label("Reason").fill("Expected ✔\ufe0f")
    await press(page, "Approve")
    await reply
    assert inbox.assent.receipts("approved")[0]["message"] == "Expected ✔\ufe0f"


@pytest.mark.parametrize("first", ["decline", "approve"])
@pytest.mark.parametrize("second", ["Decline", "Approve"])
async def test_the_second_reviewer_is_told_who_was_first(inbox, page, first, second):
    # The page must not learn of the first decision before its own is sent.
    await page.route(re.compile(r"/approvals/.*live"), lambda route: route.abort())
    reply = await inbox.review(prompt("Hello"))
    [approval] = await inbox.pending()
    await inbox.decide_elsewhere(approval, "admin", decision=first)
    await page.get_by_label("Reason").fill("My own reason.")
    await press(page, second)
    await expect(page.get_by_role("alert")).to_contain_text(f"{first}d by admin first")
    await expect(page.get_by_label("Reason")).to_have_value("My own reason.")
    by_api = await inbox.decide_elsewhere(approval, "maria", decision=second.lower())
    assert "by admin" in json.dumps(by_api)
    assert "by admin first" in inbox.assent.output("approvals", first, approval["id"])
    await reply


@pytest.mark.parametrize("what", ["edit", "form"])
async def test_a_reviewer_is_told_that_nothing_was_sent_to_a_caller_who_left(inbox, page, what):
    reply = await inbox.review(prompt("Hello") if what == "edit" else form())
    if what == "edit":
        await follow(page, "Edit text")
        await page.get_by_label("user").fill("Goodbye")
    reply.cancel()
    await expect(page.locator("#parked")).to_contain_text("Its caller has left")
    await press(page, "Approve the edit" if what == "edit" else "Send the answer")
    await expect(page.locator(".outcome")).to_contain_text("nothing was sent")
    await follow(page, "docs asks")
    await expect(page.locator("#parked")).to_contain_text("nothing was sent")
    await expect(page.locator("main")).not_to_contain_text("and sent")
    assert inbox.host.prompts == []


async def test_a_double_click_decides_once_and_opens_nothing(inbox, page):
    posts = []
    page.on("request", lambda request: posts.extend([request] if request.method == "POST" else []))
    reply = await inbox.review(prompt("Hello"))
    await page.get_by_role("button", name="Approve").dblclick()
    await expect(page.locator(".outcome")).to_contain_text("approved")
    assert len(posts) == 1
    await reply
    # The second click of a slower hand comes down on the next page.
    home, box = page.url, await page.locator(".outcome a").bounding_box()
    await page.mouse.move(box["x"] + 5, box["y"] + 5)
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await follow(page, "Grants")
    await page.go_back()
    assert page.url == home
