"""Tool calls in the inbox, in Chromium, before `server-everything`."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from rig.assent import SERVE_STDIO
from rig.inbox import ADMIN, follow, open_first, press, sign_in
from rig.servers import EVERYTHING

HTML = "</pre></textarea><script>alert(1)</script><img src=x onerror=alert(2)><h1 id=x>&amp;"


@pytest.fixture
async def review(assent, host, page):
    """Calls `echo`, and opens its approval. The task ends with the call's result."""
    policy = {"tools": {"review": ["echo"]}}
    endpoint = assent.before(EVERYTHING, SERVE_STDIO, "--name", "docs", admin=ADMIN, policy=policy)

    async def review(**arguments):
        result = asyncio.create_task(host.client.call_tool("echo", arguments))
        await open_first(page)
        return result

    async with host.connect(endpoint, "legacy") as client:
        await client.list_tools()
        await sign_in(page, assent.admin_url)
        yield review


async def test_arguments_are_lines_of_text_and_the_model_reads_the_reason(review, page):
    lines = "\n" + "".join(f"line {number}\n" for number in range(199))
    result = await review(message=lines, edits=[{HTML: f"{HTML}\nb\u202e"}], force=True)
    values = page.locator(".arguments pre")
    assert await values.all_text_contents() == [f"{HTML}\nbU+202E", "true", lines]
    await expect(values.nth(1)).to_be_in_viewport()
    await expect(page.locator(".arguments > dt").last).to_have_text("message 200 lines")
    await expect(page.locator(".facts")).to_contain_text("3 arguments: edits, force, message")
    await expect(page.locator(".definition")).to_contain_text("Echoes back the input")
    for view in ("JSON", "Edit text", "Edit JSON", "Read"):
        await follow(page, view)
        await expect(page.locator("#x, main script, main img")).to_have_count(0)

    reason = page.get_by_label("Reason")
    await expect(reason).to_have_accessible_description(
        "If you decline, the model will read your reason. The receipt keeps it."
    )
    await reason.fill("Too long.")
    await press(page, "Decline")
    assert (await result).is_error
    assert "Too long." in (await result).content[0].text


async def test_editing_one_line_keeps_the_line_ends_and_invisible_characters(review, page):
    message = "\none\r\ntwo\r\n<U+0041>\u200b\t\0"
    result = await review(message=message)
    await follow(page, "Edit text")
    field = page.get_by_label("message")
    await field.fill((await field.input_value()).replace("two", "2"))
    await press(page, "Approve the edit")
    assert (await result).content[0].text == "Echo: " + message.replace("two", "2")


async def test_the_json_editor_holds_the_arguments_and_a_grant_covers_any(review, page, host):
    result = await review(message="first")
    await follow(page, "Edit JSON")
    assert json.loads(await page.locator("#edit").input_value()) == {"message": "first"}
    await page.locator("#edit").fill('{"message": "edited"}')
    await page.get_by_label("Always").check()
    covers = "with this exact definition and any arguments"
    await expect(page.get_by_text(covers)).to_be_visible()
    await press(page, "Approve the edit")
    assert (await result).content[0].text == "Echo: edited"

    granted = await host.client.call_tool("echo", {"message": "other"})
    assert granted.content[0].text == "Echo: other"
    await follow(page, "Grants")
    await expect(page.locator("main")).to_contain_text(f"the tool echo, {covers}")
    await follow(page, "Spend")
    await expect(page.locator("#calls li")).to_have_text("docs sent with an approval or a grant2")
