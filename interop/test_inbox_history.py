"""The inbox's History and Spend, in Chromium."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from playwright.async_api import expect

from rig.inbox import ADMIN, bearer, follow, open_inbox, press, prompt, sign_in
from rig.process import PATIENCE

POLICY = {"sampling": {"review": ["request"], "rate": "1000/s"}}
NEEDLE = "Refund <b>Zoë</b> 100% of order 137"


def day(ago: int) -> str:
    return (datetime.now(UTC) - timedelta(days=ago)).date().isoformat()


async def opened(inbox, texts):
    """Have the server ask for each text. Returns the replies to come, and the approvals by text."""
    replies = [inbox.ask(prompt(text)) for text in texts]
    async with asyncio.timeout(PATIENCE):
        while len(pending := await inbox.pending()) < len(texts):
            pass
    return replies, {approval["excerpt"]: approval for approval in pending}


async def decide(inbox, approval, name="admin", **decision):
    url = inbox.assent.admin_url + "v1/decisions"
    data = {"id": approval["id"], "decision": "decline"} | decision
    assert (await inbox.page.request.post(url, headers=bearer(name), data=data)).ok


async def excerpts(page):
    return await page.locator("#history summary strong").all_text_contents()


async def find(page, **controls):
    await follow(page, "History")
    for name, value in controls.items():
        control = page.locator(f"#{name.rstrip('_')}")
        is_list = name in ("server", "state", "scope")
        await (control.select_option(value) if is_list else control.fill(value))
    await press(page, "Find")
    return await excerpts(page)


async def test_one_approval_is_found_among_500_which_page_both_ways(assent, page):
    texts = [NEEDLE if number == 137 else f"Summarise order {number}" for number in range(500)]
    closed = []
    async with open_inbox(assent, page, policy=POLICY) as inbox:
        for start in range(0, 500, 25):
            batch = texts[start : start + 25]
            replies, approvals = await opened(inbox, batch)
            for text in reversed(batch):
                await decide(inbox, approvals[text])
                closed.insert(0, text)
            await asyncio.gather(*replies)

    assert await find(page, search="zOË</b> 100%") == [NEEDLE]
    await expect(page.get_by_label("Search")).to_have_value("zOË</b> 100%")
    await expect(page.locator(".pager a")).to_have_count(0)

    await follow(page, "Clear")
    pages = [await excerpts(page)]
    while await page.get_by_role("link", name="Next page").count():
        await follow(page, "Next page")
        pages.append(await excerpts(page))
    assert pages == [closed[start : start + 50] for start in range(0, 500, 50)]
    for earlier in reversed(pages[:-1]):
        await follow(page, "Previous page")
        assert await excerpts(page) == earlier
    await expect(page.get_by_role("link", name="Previous page")).to_have_count(0)

    found = await find(page, search="order 4")
    await follow(page, "Next page")
    found += await excerpts(page)
    assert found == [text for text in closed if "order 4" in text][:100]


async def test_history_shows_and_filters_by_decision_scope_decider_and_date(assent, page):
    async with open_inbox(assent, page, policy=POLICY, approvals={"timeout": "3s"}) as inbox:
        texts = ["expires", "declined", "once", "always"]
        replies, approvals = await opened(inbox, texts)
        await decide(inbox, approvals["declined"], by="Ada")
        await decide(inbox, approvals["once"], decision="approve")
        await decide(inbox, approvals["always"], "maria", decision="approve", scope="always")
        await asyncio.gather(*replies)

    everything = ["expires", "always", "once", "declined"]
    assert await find(page, server="docs", principal="local", from_=day(1), to=day(0)) == everything
    await expect(page.locator("#history .end").nth(1)).to_contain_text("mariaalwaysapproved")
    await expect(page.locator("#history .end").nth(3)).to_contain_text("admin for Ada")
    assert await find(page, state="expired") == ["expires"]
    assert await find(page, state="approved", decider="ADMIN") == ["once"]
    assert await find(page, scope="always") == ["always"]
    assert await find(page, decider="ada") == ["declined"]
    for nothing in ({"principal": "bob"}, {"from_": day(-1)}, {"to": day(2)}):
        assert await find(page, **nothing) == []
        await expect(page.get_by_text("No decision matches")).to_be_visible()

    await follow(page, "Receipts")
    await page.get_by_label("Event").select_option("declined")
    await press(page, "Find")
    await expect(page.locator("#history li")).to_have_count(1)
    assert (await page.goto(page.url.replace("from=", "from=never"))).status == 400


async def test_spend_and_usage_give_one_total_on_31_days_of_data(assent, page):
    await sign_in(page, assent.inbox(admin=ADMIN))
    with closing(sqlite3.connect(assent.ledger, timeout=PATIENCE)) as ledger, ledger:
        ledger.executemany(
            "INSERT INTO usage VALUES "
            "(?, 'docs', 'local', 'sampling', '', 'delivered', '', 1, 1000, 1000000000)",
            [(day(ago),) for ago in range(31)],
        )
    await follow(page, "Spend")
    captions = page.locator(".chart figcaption .soft")
    await expect(captions).to_have_text(["30,000 tokens in 30 days", "$30.00 in 30 days"])
    [total] = [line for line in assent.listing("usage") if line["type"] == "total"]
    assert (total["tokens"], total["usd"]) == (30_000, 30)
    assert ["TOTAL", "30", "30000", "$30.00"] in map(str.split, assent.output("usage").splitlines())
