"""Who may see and do what in the inbox, in Chromium."""

import re
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.async_api import expect

from rig.inbox import (
    ADMIN,
    PAGES,
    TOKENS,
    actors,
    bearer,
    follow,
    open_first,
    press,
    prompt,
    sign_in,
)
from rig.listener import Listener
from rig.process import Process


@pytest.fixture
def neighbour():
    """A server on another loopback port. It serves its `html`, and keeps the `heads` it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heads.append(f"{self.path}\n{self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Set-Cookie", "assent=1.\xff; Path=/")
            self.end_headers()
            self.wfile.write(server.html.encode())

    with Listener(Handler) as server:
        server.heads, server.html = [], "<p>Hello"
        server.url += "/"
        yield server


async def test_pages_need_credentials(inbox, stranger):
    for path in [*PAGES, "approvals/apr_1", "s/0123/", "nowhere"]:
        response = await stranger.goto(inbox.assent.admin_url + path)
        assert response.status == 401
        await expect(stranger.get_by_label("token")).to_be_visible()
    await stranger.get_by_label("token").fill("a guess")
    await press(stranger, "Sign in")
    await expect(stranger.get_by_role("alert")).to_be_visible()
    assert (await stranger.goto(inbox.page.url)).status == 401
    for path in PAGES:
        response = await stranger.request.get(
            inbox.assent.admin_url + path, headers=bearer("maria")
        )
        assert response.status == 200
        assert "unsafe" not in response.headers["content-security-policy"]


async def test_a_sign_in_is_remembered_until_signing_out(inbox, page):
    home = page.url
    await page.goto(inbox.assent.admin_url + "spend")
    await expect(page).to_have_url(home + "spend")
    await press(page, "Sign out")
    assert (await page.goto(home)).status == 401
    assert await page.context.cookies() == []


@pytest.mark.parametrize("port", ["free", "taken"])
async def test_open_signs_one_browser_in_once(assent, page, stranger, neighbour, port):
    listen = f"127.0.0.1:{neighbour.server_port if port == 'taken' else 0}"
    assent.configure(admin=ADMIN | {"listen": listen})
    with Process(assent.command("inbox", "--open"), {"BROWSER": "true"}) as process:
        url = process.expect(r"http://\S+code=\w+")[0]
        await page.goto(url)
        await expect(page.locator(".who")).to_contain_text("admin")
        assert (await stranger.goto(url)).status == 401
        assert TOKENS["admin"] not in process.output
    assert neighbour.heads == []


async def test_an_auditor_only_reads(inbox, stranger):
    reply = await inbox.review(prompt("Hello"))
    [approval] = await inbox.pending()
    await sign_in(stranger, inbox.assent.admin_url, "auditor")
    home = stranger.url
    await open_first(stranger)
    await expect(stranger.locator(".conversation")).to_contain_text("Hello")
    await expect(stranger.locator("main button")).to_have_count(0)
    assert approval["review_url"].rpartition("/")[2] not in await stranger.content()
    form = {"decision": "approve", "digest": approval["digest"]}
    for url in (stranger.url, f"{home}sessions/{approval['session']}/revoke"):
        assert (await stranger.request.post(url, form=form)).status == 403
    await press(inbox.page, "Decline")
    assert (await reply)["error"]["code"] == -1


async def test_a_review_link_opens_one_approval_until_it_closes(inbox, page, stranger):
    replies = []
    for number, text in enumerate(["The first prompt", "The second prompt"], 1):
        replies.append(inbox.ask(prompt(text)))
        await expect(page.locator("#queue a.row")).to_have_count(number)
    first, second = await inbox.pending()
    link = first["review_url"]
    assert (await stranger.goto(link.replace(first["id"], second["id"]))).status == 401
    grant = {"decision": "approve", "digest": first["digest"], "scope": "always"}
    assert (await stranger.request.post(link, form=grant)).status == 403
    await page.goto(link)
    await stranger.goto(f"{link}?decision=approve&digest={first['digest']}")
    await expect(stranger.locator(".conversation")).to_contain_text("The first prompt")
    await press(stranger, "Approve")
    assert "result" in await replies[0]
    assert actors(inbox.assent, "approved") == ["link"]
    await expect(page.locator("#content")).to_contain_text("closed")
    for view in ("", "?json", "?edit"):
        await stranger.goto(link + view)
        assert "first prompt" not in await stranger.content()
    await inbox.decline_elsewhere(second)
    await replies[1]


async def test_a_page_on_another_port_decides_nothing_and_gets_no_cookie(inbox, page, neighbour):
    reply = await inbox.review(prompt("Hello"))
    [approval], own = await inbox.pending(), page.url
    [cookie] = await page.context.cookies(own)
    form = {"decision": "approve", "digest": approval["digest"]}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in form.items())
    for target in (own, approval["review_url"]):
        neighbour.html = f'<form method="post" action="{target}">{inputs}<button>Go</button></form>'
        await page.goto(neighbour.url)
        await press(page, "Go")
        await expect(page.get_by_role("heading")).to_have_text("Forbidden")
        for origin in (neighbour.url.rstrip("/"), "null", "https://example.com"):
            response = await page.request.post(target, form=form, headers={"Origin": origin})
            assert response.status == 403
    await page.goto(neighbour.url + "s/")
    assert not any(cookie["value"] in head for head in neighbour.heads)
    await page.goto(own)
    await press(page, "Decline")
    assert "error" in await reply


@pytest.mark.parametrize("prefix", ["", "tools/assent/"], ids=["stripped", "kept"])
async def test_the_public_url_may_be_https_with_a_prefix(assent, stranger, prefix):
    public = "https://assent.example.com"
    assent.inbox(admin=ADMIN | {"public_url": public + "/tools/assent"})
    url, proxied = assent.admin_url + prefix, {"Origin": public}
    response = await stranger.request.post(
        url + "sign-in", form={"token": TOKENS["maria"]}, headers=proxied, max_redirects=0
    )
    home, cookie = response.headers["location"], response.headers["set-cookie"]
    assert f"Path=/tools/assent/{home};" in cookie
    assert {"Secure", "HttpOnly"} <= set(cookie.split("; "))
    response = await stranger.request.get(url + home, headers={"Cookie": cookie.split(";")[0]})
    assert response.ok
    assert not re.search(r'(href|src|action)="(/|http)', await response.text())


async def test_every_page_works_under_a_prefix(assent, page):
    root = assent.inbox(admin=ADMIN | {"public_url": "https://example.com/assent"}) + "assent"
    await sign_in(page, root)
    for section in ("History", "Receipts", "Grants", "Sessions", "Spend", "Inbox"):
        await follow(page, section)
        assert page.url.startswith(root + "/s/")
        await expect(page.locator(".top")).to_have_css("display", "flex")
