"""Edits in the inbox change only what was changed, and are never lost."""

import json

import pytest
from playwright.async_api import expect

from rig.inbox import (
    follow,
    form,
    open_first,
    open_inbox,
    press,
    prompt,
    sign_in,
)

TEXTS = {
    "emoji": "⚠\ufe0f Summarise for Bob.\r\n👨\u200d👩\u200d👧 \u0645\u06cc\u200c\u062e\u0648",
    "line ends": "\nBob\r\none\ntwo\rthree\r\r\n\r",
    "hidden": "\ufeff\0Bob\t\u202e\u2028\x85\U000e0041 ",
    "lookalikes": "Bob <U+200B> <U+003C>U+ <U+ \\u200b",
}


async def rename(field):
    await field.fill((await field.input_value()).replace("Bob", "Ann"))


async def test_a_bad_edit_keeps_its_text_and_a_good_one_is_what_runs(inbox, page):
    reply = await inbox.review(prompt("Tell me a secret"))
    await follow(page, "Edit JSON")
    editor = page.locator("#edit")
    good = (await editor.input_value()).replace("a secret", 'a \\"short  joke\\\\')
    for bad, why in [(good[:-1], "line"), ('{"maxTokens": 5}', "messages")]:
        await editor.fill(bad)
        await press(page, "Approve the edit")
        await expect(page.get_by_role("alert")).to_contain_text(why)
        await expect(editor).to_have_value(bad)
    await editor.fill(good)
    await press(page, "Approve the edit")
    await reply
    [sent] = inbox.host.prompts
    assert sent["messages"][0]["content"]["text"] == 'Tell me a "short  joke\\'


async def test_editing_the_text_changes_only_the_passages_that_were_touched(inbox, page):
    reply = await inbox.review(prompt("One", "\nTwo\r\n\u200d", systemPrompt="Obey."))
    await follow(page, "Edit text")
    await page.get_by_label("system").fill('Be "kind".\nBe brief.')
    await page.get_by_label("user").first.fill("Uno")
    await press(page, "Approve the edit")
    await reply
    expected = prompt("Uno", "\nTwo\r\n\u200d", systemPrompt='Be "kind".\nBe brief.')
    assert inbox.host.prompts == [expected["params"]]
    await follow(page, "docs asks the model")
    await expect(page.locator(".conversation")).to_contain_text(["Uno", "One"])


@pytest.mark.parametrize("editor", ["Edit text", "Edit JSON"])
async def test_changing_one_word_of_a_prompt_changes_only_that(inbox, page, editor):
    reply = await inbox.review(prompt(*TEXTS.values()))
    await follow(page, editor)
    for field in await page.locator("textarea").all():
        await rename(field)
    await press(page, "Approve the edit")
    await reply
    renamed = [text.replace("Bob", "Ann") for text in TEXTS.values()]
    assert inbox.host.prompts == [prompt(*renamed)["params"]]


async def test_a_forms_values_change_only_where_they_were_changed(inbox, page):
    texts = TEXTS | {"one line": "Bob\r\0\u200b"}
    untouched = {f"kept {name}": text for name, text in texts.items()}
    fields = {
        name: {"type": "string", "default": text} for name, text in (texts | untouched).items()
    }
    reply = await inbox.review(form(**fields))
    for name in texts:
        await rename(page.get_by_label(name, exact=True))
    await press(page, "Send the answer")
    renamed = {name: text.replace("Bob", "Ann") for name, text in texts.items()}
    assert (await reply)["result"]["content"] == renamed | untouched


async def test_an_edited_answer_is_delivered_and_the_reviewer_is_told_of_a_redaction(assent, page):
    ticket = {"name": "ticket", "pattern": r"SEC-\d+", "then": "redact"}
    policy = {"sampling": {"review": ["response"]}, "filters": [ticket]}
    async with open_inbox(assent, page, policy=policy) as inbox:
        reply = await inbox.review(prompt("Hello"))
        await follow(page, "Edit text")
        await page.get_by_label("assistant").fill("⚠\ufe0f See\nSEC-12.")
        await press(page, "Approve the edit")
        assert (await reply)["result"]["content"]["text"] == "⚠\ufe0f See\n[redacted:ticket]."
    await expect(page.locator(".outcome")).to_contain_text("changed the edit: `ticket` redacted")


async def test_the_reviewer_and_the_receipt_are_told_of_a_lowered_limit(inbox, page):
    reply = await inbox.review(prompt("Hello"))
    await follow(page, "Edit JSON")
    await page.locator("#edit").fill(json.dumps(prompt("Hello", maxTokens=900_000)["params"]))
    await press(page, "Approve the edit")
    await reply
    lowered = f"maxTokens lowered from 900000 to {inbox.host.prompts[0]['maxTokens']}"
    await expect(page.locator(".outcome")).to_contain_text(lowered)
    assert inbox.assent.receipts("approved")[0]["changes"] == [lowered]
    await follow(page, "docs asks the model")
    await expect(page.locator("#surprises")).to_contain_text(lowered)


async def test_an_edit_and_a_reason_outlast_other_pages_until_they_are_sent(inbox, page):
    reply = await inbox.review(prompt("For Bob"))
    await follow(page, "Edit text")
    await rename(page.get_by_label("user"))
    await page.get_by_label("Reason").fill("The wrong name.")
    await follow(page, "Read")
    await expect(page.get_by_role("button", name="Approve without the edit")).to_be_visible()
    await page.go_back()
    await expect(page.get_by_label("user")).to_have_value("For Ann")
    await follow(page, "Inbox")
    await open_first(page)
    await follow(page, "Go back to it")
    await press(page, "Approve the edit")
    await reply
    assert inbox.host.prompts == [prompt("For Ann")["params"]]
    assert inbox.assent.receipts("approved")[0]["message"] == "The wrong name."
    assert await page.evaluate("sessionStorage.length") == 0


async def test_an_edit_can_be_discarded(inbox, page):
    await inbox.review(prompt("For Bob"))
    await follow(page, "Edit text")
    await rename(page.get_by_label("user"))
    await follow(page, "Read")
    await page.get_by_role("button", name="Discard it").click()
    await follow(page, "Edit text")
    await expect(page.get_by_label("user")).to_have_value("For Bob")


async def test_a_half_filled_form_outlasts_another_view(inbox, page):
    reply = await inbox.review(
        form(name={"type": "string"}, sure={"type": "boolean", "default": True})
    )
    await page.get_by_label("name").fill("Ada")
    await page.get_by_label("No", exact=True).check()
    await follow(page, "JSON")
    await press(page, "Send the answer")
    assert (await reply)["result"]["content"] == {"name": "Ada", "sure": False}


async def test_without_javascript_another_view_opens_beside_the_editor(inbox, stranger):
    await inbox.review(prompt("For Bob"))
    await sign_in(stranger, inbox.assent.admin_url)
    await open_first(stranger)
    await follow(stranger, "Edit text")
    await stranger.get_by_label("user").fill("For Ann")
    async with stranger.context.expect_page():
        await stranger.get_by_role("link", name="Read").click()
    await expect(stranger.get_by_label("user")).to_have_value("For Ann")
