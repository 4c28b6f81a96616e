"""Forms and links in the inbox, in Chromium."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from rig.assent import SERVE_STDIO
from rig.inbox import (
    ADMIN,
    HTML,
    elicitation,
    follow,
    form,
    open_first,
    press,
    sign_in,
)
from rig.servers import EVERYTHING, PYTHON

APPROVER_ANSWERS = {"elicitation": {"answer_with": "approver"}}


async def test_the_form_of_server_everything_is_filled_in(assent, host, page):
    endpoint = assent.before(EVERYTHING, SERVE_STDIO, admin=ADMIN, policy=APPROVER_ANSWERS)
    await sign_in(page, assent.admin_url)
    async with host.connect(endpoint, "legacy") as client:
        call = asyncio.create_task(client.call_tool("trigger-elicitation-request", {}))
        await open_first(page)
        await page.get_by_label("String name").fill("Ada Lovelace")
        await page.get_by_label("Yes").check()
        await page.get_by_label("email format").fill("ada@example.com")
        await page.get_by_label("uri format").fill("https://example.com/ada")
        await page.get_by_label("date format").fill("1815-12-10")
        await page.get_by_label("Number in range").fill(".5")
        await page.get_by_label("titledSingleSelectEnum").last.select_option(label="Wonder Woman")
        await page.get_by_label("Legacy").select_option(label="Dogs")
        await page.get_by_label("Trout").check()
        await press(page, "Send the answer")
        raw = (await call).content[-1].text.partition("Raw result:")[2]
    assert host.forms == []
    assert json.loads(raw)["content"] == {
        "name": "Ada Lovelace",
        "check": True,
        "firstLine": "It was a dark and stormy night.",
        "email": "ada@example.com",
        "homepage": "https://example.com/ada",
        "birthdate": "1815-12-10",
        "integer": 42,
        "number": 0.5,
        "untitledSingleSelectEnum": "Monica",
        "untitledMultipleSelectEnum": ["Guitar"],
        "titledSingleSelectEnum": "hero-3",
        "titledMultipleSelectEnum": ["fish-1", "fish-3"],
        "legacyTitledEnum": "pet-2",
    }


async def test_the_form_of_a_pydantic_model_is_filled_in(assent, host, page, era):
    endpoint = assent.before(PYTHON, SERVE_STDIO, admin=ADMIN, policy=APPROVER_ANSWERS)
    await sign_in(page, assent.admin_url)
    async with host.connect(endpoint, era):
        call = asyncio.create_task(host.call("book"))
        await open_first(page)
        await page.get_by_label("Traveller").fill("Ada")
        await page.get_by_label("Seat").select_option(label="window")
        await page.get_by_role("checkbox", name="aisle").check()
        await press(page, "Send the answer")
        booking = await call
    expected = {"traveller": "Ada", "seat": "window", "fallbacks": ["aisle"], "bags": 1}
    assert booking == expected | {"note": None}


async def test_unusual_fields_keep_their_types_and_a_bad_answer_keeps_its_text(inbox, page):
    fields = {
        "address": {"$ref": "#/$defs/Address"},
        "when": {"type": "string", "format": "date-time", "default": "2027-03-01T12:00:00+02:00"},
        "level": {"enum": [1, 2, None], "default": 2},
        "big": {"type": "integer"},
        "remark": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "cleared": {"type": "string", "default": "something"},
        "poem": {"type": "string", "default": "\none\ntwo"},
        "skipped": {"type": "boolean"},
        HTML: {"type": "boolean", "default": False, "description": HTML},
    }
    address = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    schema = {"type": "object", "properties": fields, "required": ["address", "remark"]}
    reply = await inbox.review(
        elicitation(requestedSchema=schema | {"$defs": {"Address": address}})
    )
    await page.get_by_label("big").fill("9007199254740993")
    await page.get_by_label("cleared").clear()
    for bad, why in [("{", "is not JSON"), ("{}", "city")]:
        await page.get_by_label("address").fill(bad)
        await press(page, "Send the answer")
        await expect(page.get_by_role("alert")).to_contain_text(why)
        await expect(page.get_by_label("address")).to_have_value(bad)
    await page.get_by_label("address").fill('{\n"city": "Oslo"}')
    await press(page, "Send the answer")
    assert (await reply)["result"]["content"] == {
        "address": {"city": "Oslo"},
        "when": "2027-03-01T12:00:00+02:00",
        "level": 2,
        "big": 9007199254740993,
        "remark": None,
        "cleared": "",
        "poem": "\none\ntwo",
        HTML: False,
    }


@pytest.mark.parametrize("button", ["Accept", "Decline"])
async def test_a_link_shows_its_true_origin(inbox, page, button):
    url = "https://\u0430pple.example/sign-in"
    reply = await inbox.review(elicitation(mode="url", url=url, elicitationId="1"))
    await expect(page.locator(".origin")).to_have_text("https://xn--pple-43d.example")
    await expect(page.get_by_text("mixed scripts")).to_be_visible()
    await press(page, button)
    assert (await reply)["result"] == {"action": button.lower()}


async def test_a_form_shows_its_own_words_and_a_field_is_not_named_after_a_choice(inbox, page):
    choices = [{"const": "del", "title": "Delete everything"}, {"const": "keep", "title": "Keep"}]
    schema = {"type": "object", "title": "Clean up", "description": "This cannot be undone."}
    schema["properties"] = {"plan": {"oneOf": choices, "default": "keep"}}
    await inbox.review(elicitation(requestedSchema=schema))
    await expect(page.get_by_role("heading", name="Clean up")).to_be_visible()
    await expect(page.get_by_text("This cannot be undone.", exact=True)).to_be_visible()
    await expect(page.locator("label[for=f0]")).to_have_text("plan")


async def test_an_answered_form_shows_what_was_chosen_and_not_its_defaults(inbox, page):
    sure, rows = {"type": "boolean", "default": True}, {"type": "integer", "default": 1000}
    reply = await inbox.review(form(sure=sure, rows=rows))
    await page.get_by_label("No", exact=True).check()
    await page.get_by_label("rows").fill("5")
    await press(page, "Send the answer")
    assert (await reply)["result"]["content"] == {"sure": False, "rows": 5}
    await follow(page, "docs asks")
    await expect(page.get_by_label("The answer").locator("dd")).to_have_text(["No", "not kept"])
    await expect(page.locator("main input:visible")).to_have_count(0)


async def test_each_fault_is_in_plain_words_on_its_field_and_on_a_phones_screen(inbox, page):
    await page.set_viewport_size({"width": 360, "height": 640})
    fields = {f"note{number}": {"type": "string"} for number in range(12)}
    fields["zip"] = {"type": "string", "title": "Postcode", "pattern": "^[0-9]{5}$"}
    fields["nick"] = {"anyOf": [{"type": "string", "minLength": 3}, {"type": "null"}]}
    fields["mail"] = {"type": "string", "format": "email"}
    reply = await inbox.review(form(**fields))
    for label in ("Postcode", "nick", "mail"):
        await page.get_by_label(label).fill("x")
    await press(page, "Send the answer")
    faults = ["must match the pattern ^[0-9]{5}$", "at least 3 characters", "an email address"]
    await expect(page.locator(".field .fault")).to_contain_text(faults)
    await expect(page.locator(".fault").first).to_be_in_viewport(ratio=1)
    await expect(page.get_by_label("Postcode")).to_be_focused()
    await expect(page.get_by_role("alert")).not_to_contain_text("/properties")

    content = {"zip": "01234", "nick": "Ada", "mail": "ada@bücher.example"}
    for label, value in zip(("Postcode", "nick", "mail"), content.values(), strict=True):
        await page.get_by_label(label).fill(value)
    await press(page, "Send the answer")
    assert (await reply)["result"]["content"] == content
