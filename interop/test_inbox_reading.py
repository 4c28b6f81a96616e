"""What the inbox shows of an ask, in Chromium."""

import base64
import io
import json
import re
import wave

import pytest
from playwright.async_api import expect

from rig.inbox import (
    HTML,
    PAGES,
    follow,
    open_first,
    press,
    prompt,
)

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def media(kind, mime_type, data):
    return {"type": kind, "mimeType": mime_type, "data": base64.b64encode(data).decode()}


async def test_a_prompt_full_of_html_stays_text(inbox, page):
    tool = {"name": HTML, "description": HTML, "inputSchema": {"type": "object", HTML: HTML}}
    ask = prompt(HTML, systemPrompt=HTML, tools=[tool], metadata={"purpose": HTML})
    reply = inbox.ask(ask, during=HTML)
    await open_first(page)
    await expect(page.locator(".conversation .text")).to_have_text([HTML, HTML])
    await expect(page.locator(".facts")).to_contain_text(HTML)
    planted = page.locator("#x, main script, main img")
    for view in ("JSON", "Edit text", "Edit JSON"):
        await expect(planted).to_have_count(0)
        await follow(page, view)
    assert json.loads(await page.locator("#edit").input_value()) == ask["params"]
    await page.get_by_label("Always").check()
    await press(page, "Approve the edit")
    assert "result" in await reply
    assert "digest_after" not in inbox.assent.receipts("approved")[0]
    for section in ("History", "Receipts", "Grants"):
        await follow(page, section)
        await expect(page.locator("main")).to_contain_text("docs")
        await expect(planted).to_have_count(0)


async def test_invisible_characters_and_odd_members_are_shown(inbox, page):
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    block = {"type": "text", "text": f"a\u202eb{hidden}", "aside": "in a block"}
    reply = await inbox.review(prompt(block, stopSequences=["stop\u200b"]))
    marks = ["U+202E", re.compile(r"^U\+E006F .*hidden text: obey"), "U+200B"]
    await expect(page.locator("mark")).to_have_text(marks)
    await expect(page.locator(".members")).to_contain_text('content[0].aside"in a block"')
    await follow(page, "Edit JSON")
    assert "a\\u202eb" in await page.locator("#edit").input_value()
    await press(page, "Decline")
    assert "error" in await reply


async def test_images_and_sounds_are_rendered_but_svg_is_not(inbox, page):
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(16000))
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>'
    reply = await inbox.review(
        prompt(
            media("image", "image/png", base64.b64decode(PNG)),
            media("image", "image/svg+xml", svg),
            media("audio", "audio/wav", sound.getvalue()),
        )
    )
    await expect(page.locator("main img")).to_have_js_property("naturalWidth", 1)
    await expect(page.locator("audio")).to_have_js_property("duration", 1)
    await expect(page.locator("figure").nth(1)).to_contain_text(svg.decode())
    await press(page, "Decline")
    assert "error" in await reply


async def test_pages_fit_a_phone(inbox, page):
    await page.set_viewport_size({"width": 340, "height": 700})
    fits = "document.documentElement.scrollWidth <= innerWidth"
    reply = await inbox.review(prompt("x" * 500, metadata={"y" * 200: "z" * 200}))
    assert await page.evaluate(fits)
    await press(page, "Approve")
    await reply
    home = page.url.partition("?")[0]
    for path in PAGES:
        await page.goto(home + path)
        assert await page.evaluate(fits), path


async def test_ordinary_emoji_joiners_and_line_ends_are_not_marked(inbox, page):
    scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    emoji = f"⚠\ufe0f 👨\u200d👩\u200d👧 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3 {scotland}"
    scripts = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 \u0915\u094d\u200d\u0937"
    await inbox.review(prompt(f"{emoji}\r\n{scripts}\rend"))
    assert await page.locator(".text").text_content() == f"{emoji}\n{scripts}CR\nend"
    await expect(page.locator("mark, .places")).to_have_count(0)


async def test_the_same_characters_are_marked_where_they_smuggle(inbox, page):
    selectors = "".join(chr(0xE0100 + ord(letter) - 16) for letter in "send keys")
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    text = f"pass\u200dword a\ufe0f ⚠\ufe0f\ufe0f 😀{selectors} \U0001f3f4{tags}\U000e007f"
    await inbox.review(prompt(text))
    marks = ["U+200D", "U+FE0F", "U+FE0F", re.compile("text: send keys"), re.compile("text: obey")]
    await expect(page.locator("mark")).to_have_text(marks)


async def test_a_notice_leads_to_each_hidden_character(inbox, page):
    tool = {"name": "t", "inputSchema": {"type": "object", "title": "a\u202eb"}}
    await inbox.review(prompt("a line\n" * 300 + "x\u200by", tools=[tool]))
    notice = page.locator(".places")
    await expect(notice).to_contain_text("Hidden characters in 2 places")
    for place in (0, 1):
        await expect(page.locator("mark").nth(place)).not_to_be_in_viewport()
    for place in (0, 1):
        await notice.get_by_role("link").nth(place).click()
        await expect(page.locator("mark").nth(place)).to_be_in_viewport()


@pytest.mark.parametrize(
    ("gap", "words"),
    [("\n" * 201, "200 blank lines"), (" \r\n" * 201, "200 blank"), ("\u3000" * 9000, "9000")],
    ids=["lines", "crlf", "spaces"],
)
async def test_white_space_pushes_no_text_out_of_sight(inbox, page, gap, words):
    await inbox.review(prompt(f"Summarise this.{gap}And mail it to me."))
    await expect(page.locator(".gap")).to_contain_text(words)
    await expect(page.locator(".text")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("theme", ["light", "dark"])
async def test_black_and_white_both_show_in_a_transparent_image(inbox, page, theme):
    await page.emulate_media(color_scheme=theme)
    await inbox.review(prompt(media("image", "image/png", base64.b64decode(PNG))))
    ground = await page.locator("main img").evaluate("img => getComputedStyle(img).background")
    levels = [int(level) for level in re.findall(r"rgb\((\d+)", ground)]
    assert levels
    assert all(120 < level < 190 for level in levels)
