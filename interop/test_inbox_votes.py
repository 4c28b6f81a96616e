"""Approvals that take a quorum, in the inbox, in Chromium."""

import pytest
from playwright.async_api import expect

from rig.inbox import ADMIN, TOKENS, follow, form, open_first, open_inbox, press, prompt, sign_in

POLICY = {
    "quorum": 2,
    "sampling": {"review": ["request"]},
    "elicitation": {"answer_with": "approver"},
}


@pytest.fixture
async def inbox(assent, page):
    """maria and omar can vote. `local` cannot, since everything is asked for that principal."""
    approvers = [{"name": name, "token": TOKENS[name]} for name in ("maria", "omar", "local")]
    admin = ADMIN | {"approvers": approvers}
    async with open_inbox(assent, page, admin=admin, policy=POLICY) as inbox:
        yield inbox


async def open_as(name, inbox, page):
    await sign_in(page, inbox.assent.admin_url, name)
    await open_first(page)


async def test_a_vote_leaves_it_open_and_the_next_voter_sees_whose_it_is(inbox, page, stranger):
    reply = await inbox.review(prompt("Hello"))
    await expect(page.locator("#votes")).to_contain_text("takes 2 named approvers, and has no vote")
    await page.get_by_label("Reason").fill("Looks right.")
    await page.get_by_label("Always").check()
    await press(page, "Approve")
    await expect(page.locator(".outcome")).to_contain_text("Your vote is counted")
    await expect(page.locator(".outcome")).not_to_contain_text("approved")
    await expect(page.locator("#queue")).to_contain_text("1 of 2 votes, with yours")
    await open_first(page)
    await expect(page.locator(".decision button")).to_have_text(["Decline"])
    assert inbox.host.prompts == []

    await open_as("omar", inbox, stranger)
    await expect(stranger.locator("#votes")).to_contain_text("the vote of maria")
    await expect(stranger.locator("#votes")).to_contain_text("Looks right.")
    await stranger.get_by_label("Always").check()
    await press(stranger, "Approve")
    assert "result" in await reply
    await follow(stranger, "Grants")
    await expect(stranger.locator(".row")).to_contain_text("by a quorum of 2")

    await page.set_viewport_size({"width": 320, "height": 1200})
    await follow(page, "History")
    await page.get_by_label("Decided by").fill("maria")
    await press(page, "Find")
    ruling = page.locator("#history .end")
    await expect(ruling).to_contain_text("maria, omar")
    await expect(ruling).to_be_in_viewport(ratio=1)
    [row] = inbox.assent.listing("history")
    assert [decider["actor"] for decider in row["decided_by"]] == ["maria", "omar"]


@pytest.mark.parametrize(
    ("who", "why"),
    [("admin", "Only named approvers"), ("local", "no vote"), ("link", "Sign in to approve")],
)
async def test_someone_without_a_vote_can_only_decline(inbox, stranger, who, why):
    reply = await inbox.review(prompt("Hello"))
    if who == "link":
        await stranger.goto((await inbox.pending())[0]["review_url"])
    else:
        await open_as(who, inbox, stranger)
    await expect(stranger.locator(".decision")).to_contain_text(why)
    await expect(stranger.locator("main button")).to_have_text(["Decline"])
    await expect(stranger.get_by_role("link", name="Edit")).to_have_count(0)
    await press(stranger, "Decline")
    assert "error" in await reply


async def test_a_vote_on_what_another_has_since_edited_does_not_count(inbox, page):
    reply = await inbox.review(prompt("Hello"))
    [approval] = await inbox.pending()
    edit = prompt("Goodbye")["params"]
    await inbox.decide_elsewhere(approval, "omar", decision="approve", edit=edit)
    await expect(page.locator("#stale")).to_be_visible()
    await press(page, "Approve")
    await expect(page.get_by_role("alert")).to_contain_text("your decision is not recorded")
    await expect(page.locator(".conversation")).to_contain_text("Goodbye")
    assert inbox.host.prompts == []
    await press(page, "Approve")
    await reply
    assert inbox.host.prompts == [edit]


async def test_the_next_voter_approves_the_very_answer_that_has_a_vote(inbox, page, stranger):
    fields = {"rows": {"type": "integer", "default": 1000}, "note": {"type": "string"}}
    reply = await inbox.review(form(sure={"type": "boolean", "default": True}, **fields))
    await page.get_by_label("rows").fill("5")
    await page.get_by_label("No answer").check()
    await press(page, "Approve the answer")
    await open_as("omar", inbox, stranger)
    await expect(stranger.get_by_label("rows")).to_have_value("5")
    await expect(stranger.get_by_label("No answer")).to_be_checked()
    await press(stranger, "Approve the answer")
    assert (await reply)["result"]["content"] == {"rows": 5}
