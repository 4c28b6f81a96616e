"""Two teams and an auditor sign in through a real `oidc-provider`, in Chromium."""

import base64
import hashlib
import hmac
import json
import re
import sqlite3
import time
from contextlib import AsyncExitStack, closing
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from rig.assent import Assent
from rig.inbox import ADMIN, TOKENS, Inbox, bearer, follow, open_first, press, prompt, sign_in
from rig.process import Process
from rig.python_host import Host
from rig.sandbox import NODE
from rig.servers import ASKING, PEERS

pytestmark = pytest.mark.timeout(180)


def account(login, *groups, verified=True):
    return {"email": f"{login}@example.com", "email_verified": verified, "groups": groups}


ACCOUNTS = {
    "ana": account("ana", "docs-team"),
    "amy": account("amy", "docs-team", *(f"unrelated-group-{n}" for n in range(300))),
    "ben": account("ben", "crm-team"),
    "eve": account("Eve"),
    "max": account("max", "crm-team", "auditors"),
    "nobody": account("nobody", "interns"),
    "unverified": account("eve", verified=False),
}
APPROVERS = [
    {"group": "docs-team", "servers": ["docs"]},
    {"group": "crm-team", "servers": ["crm"]},
    {"group": "auditors", "role": "audit"},
    {"name": "eve@example.com", "role": "audit"},
    {"name": "nobody@example.com", "token": "a-token-gives-its-name-nothing-at-the-issuer"},
]
PAGES = ["", "history", "receipts", "grants", "sessions", "tools", "blocks", "spend"]


class Company(AsyncExitStack):
    """The issuer, and one assent before the servers `docs` and `crm`."""

    def __init__(self, assent, chromium, folder):
        super().__init__()
        self.assent, self._chromium = assent, chromium
        command = [str(NODE / "node"), str(PEERS / "team_issuer.mjs"), json.dumps(ACCOUNTS)]
        self._issuer = assent.enter_context(Process(command))
        self._changes = self._reloads = 0
        self.secret = folder / "oidc-secret"
        self.secret.write_text("the-first-client-secret\n")
        oidc = {
            "issuer": self._issuer.expect(r"issuer at (\S+)")[1],
            "client_id": "assent",
            "client_secret": "${file:" + str(self.secret) + "}",
        }
        server = {"command": ASKING.command[0], "args": [*ASKING.command[1:], "stdio"]}
        self.config = {
            "admin": {"token": TOKENS["admin"], "oidc": oidc, "approvers": APPROVERS},
            "policy": {"sampling": {"review": ["request"]}},
            "servers": {"docs": server, "crm": server},
        }
        assent.serve(**self.config)
        self.url = assent.admin_url
        self.register("the-first-client-secret")

    def register(self, secret):
        uris = [self.url + "sign-in/callback"]
        self.change_issuer(
            client={"client_id": "assent", "client_secret": secret, "redirect_uris": uris}
        )

    def change_issuer(self, **settings):
        self._issuer.type(json.dumps(settings))
        self._changes += 1
        self._issuer.expect(rf"ready {self._changes}\.")

    def await_reload(self):
        self._reloads += 1
        self.assent.process.expect(rf"(?s)(reloaded the config.*?){{{self._reloads}}}")

    def reconfigure(self, **config):
        self.assent.configure(**(self.config | config))
        self.await_reload()

    async def browser(self):
        context = await self.enter_async_context(await self._chromium.new_context())
        return await context.new_page()

    async def attempt(self, login):
        """A new browser, on whatever page the sign-in ends."""
        page = await self.browser()
        await page.goto(self.url)
        await log_in(page, login)
        return page

    async def person(self, login):
        page = await self.attempt(login)
        await expect(page.locator(".who")).to_contain_text(ACCOUNTS[login]["email"])
        return page

    async def inbox(self, server, page):
        host = Host()
        endpoint = self.assent.process.expect(rf"http://\S+/{server}/mcp")[0]
        await self.enter_async_context(host.connect(endpoint, "legacy"))
        return Inbox(self.assent, host, page)


async def log_in(page, login):
    await follow(page, "Sign in with")
    await page.get_by_label("Login").fill(login)
    await press(page, "Continue")


@pytest.fixture
async def company(assent, chromium, tmp_path):
    async with Company(assent, chromium, tmp_path) as company:
        yield company


async def everything_at(page, home):
    return {path: await (await page.request.get(home + path)).text() for path in PAGES}


async def test_neither_team_sees_or_decides_what_is_the_others(company):
    pages = {"docs": await company.person("ana"), "crm": await company.person("ben")}
    homes = {server: page.url for server, page in pages.items()}
    replies = []
    for server, page in pages.items():
        inbox = await company.inbox(server, page)
        reply = await inbox.review(prompt(f"The first prompt of {server}"))
        await page.get_by_label("Always").check()
        await press(page, "Approve")
        assert "result" in await reply
        # A grant for plain sampling does not cover sampling with tools.
        tools = [{"name": "search", "inputSchema": {"type": "object"}}]
        replies.append(inbox.ask(prompt(f"The second prompt of {server}", tools=tools)))
        await expect(page.locator("#queue a.row")).to_have_count(1)
    waiting = {approval["server"]: approval for approval in await inbox.pending()}
    grants = {grant["server"]: grant for grant in company.assent.listing("grants", "list")}

    for own, other in (("docs", "crm"), ("crm", "docs")):
        page, home, theirs = pages[own], homes[own], waiting[other]
        await expect(page).to_have_title(re.compile(r"^\(1\)"))
        seen = await everything_at(page, home)
        assert [path for path in PAGES if other in seen[path]] == []
        assert [path for path in PAGES if own not in seen[path]] == ["tools"]
        for path in (f"approvals/{theirs['id']}", f"receipts/{theirs['ask']}"):
            assert (await page.request.get(home + path)).status == 404
        form = {"decision": "decline", "digest": theirs["digest"]}
        assert (await page.request.post(f"{home}approvals/{theirs['id']}", form=form)).status == 404
        for path in (f"grants/{grants[other]['id']}", f"sessions/{theirs['session']}"):
            await page.request.post(f"{home}{path}/revoke")
        for api in (company.url + "v1/approvals", company.url + "v1/receipts"):
            assert (await page.request.get(api)).status == 401
    assert len(await inbox.pending()) == len(company.assent.listing("grants", "list")) == 2

    auditor = await company.person("eve")
    seen = await everything_at(auditor, auditor.url)
    assert all(
        "docs" in seen[path] and "crm" in seen[path]
        for path in PAGES
        if path not in ("tools", "blocks")
    )
    await open_first(auditor)
    form = {"decision": "decline", "digest": waiting["docs"]["digest"]}
    assert (await auditor.request.post(auditor.url, form=form)).status == 403

    # He audits both teams and approves for one.
    both = await company.person("max")
    home = both.url
    await both.goto(f"{home}approvals/{waiting['docs']['id']}")
    await expect(both.locator("main")).to_contain_text("The second prompt of docs")
    await expect(both.get_by_role("button", name="Decline")).to_have_count(0)
    assert (await both.request.post(both.url, form=form)).status == 403
    assert (await both.request.post(f"{home}grants/{grants['docs']['id']}/revoke")).status == 403
    await both.goto(f"{home}approvals/{waiting['crm']['id']}")
    await press(both, "Decline")
    await open_first(pages["docs"])
    await press(pages["docs"], "Decline")
    for reply in replies:
        assert "error" in await reply
    actors = [receipt["actor"] for receipt in company.assent.receipts("declined")]
    assert actors == ["max@example.com", "ana@example.com"]


async def test_a_sign_in_that_is_wrong_in_any_way_fails_and_is_logged(company):
    cases = [
        ("ana", {"iss": "https://other.example.com"}, "from another issuer"),
        ("ana", {"aud": "another-client"}, "another audience"),
        ("ana", {"aud": ["assent", "other"], "azp": "other"}, "given to another client"),
        ("ana", {"nonce": "another"}, "nonce of another sign-in"),
        ("ana", {"exp": int(time.time()) - 5}, "has expired"),
        ("ana", {"sub": "ben"}, "told of someone else"),
        # The issuer has verified her own address, and not this one.
        ("ana", {"email": "eve@example.com"}, "not verified the address"),
        ("unverified", None, "not verified the address"),
        ("nobody", None, "neither that name nor a group"),
        ("", None, "access_denied"),
        ("ana", {}, "not signed with a key"),
    ]
    for login, forged, why in cases:
        company.change_issuer(forged=forged, unsigned=forged == {})
        page = await company.attempt(login)
        await expect(page.get_by_role("alert")).to_contain_text(why)
        assert not [cookie for cookie in await page.context.cookies() if "assent" in cookie["name"]]
        company.assent.process.expect(f"a sign-in failed: .*{why}")
        await page.context.close()
    assert not re.search("eyJ|client-secret", company.assent.process.output)

    # The forging itself spoils nothing.
    company.change_issuer(forged={"email": "ana@example.com"}, unsigned=False)
    await company.person("ana")


async def test_a_callback_works_only_with_its_state_in_its_browser_and_once(company):
    page, other = await company.person("ana"), await company.browser()
    # The issuer knows her by now, so it sends her straight back.
    url = company.url + "sign-in/oidc"
    while "/sign-in/callback" not in url:
        url = (await page.request.get(url, max_redirects=0)).headers["location"]
    [state] = parse_qs(urlsplit(url).query)["state"]
    for browser, wrong in ((page, url.replace(state, state[::-1])), (other, url)):
        assert (await browser.goto(wrong)).status == 401
        await expect(browser.get_by_role("alert")).to_contain_text("no sign-in with that state")
    assert (await page.goto(re.sub("iss=[^&]+", "iss=other", url))).status == 401
    await expect(page.get_by_role("alert")).to_contain_text("from another issuer")

    url = company.url + "sign-in/oidc"
    while "/sign-in/callback" not in url:
        url = (await page.request.get(url, max_redirects=0)).headers["location"]
    copied = await page.context.cookies()
    assert (await page.goto(url)).status == 200
    await other.context.add_cookies(copied)
    assert (await other.goto(url)).status == 401


async def test_keys_the_secret_and_the_approvers_change_with_no_restart(company):
    ana = await company.person("ana")
    company.change_issuer(key="ES256")
    ben = await company.person("ben")
    company.reconfigure(admin=company.config["admin"] | {"approvers": APPROVERS[1:]})
    assert ((await ana.reload()).status, (await ben.reload()).status) == (401, 200)

    company.register("the-second-client-secret")
    await expect((await company.attempt("ben")).get_by_role("alert")).to_contain_text(
        "invalid_client"
    )
    company.secret.write_text("the-second-client-secret\n")
    company.await_reload()
    await company.person("ben")


async def test_replicas_share_a_sign_in_and_its_end(company, servers, tmp_path):
    (tmp_path / "replica").mkdir()
    with Assent(tmp_path / "replica", servers) as replica:
        replica.ledger = company.assent.ledger
        other = replica.inbox(admin=company.config["admin"] | {"public_url": company.url})
        # It starts at one replica, and the issuer sends the browser back to the other.
        page = await company.browser()
        await page.goto(other + "sign-in/oidc")
        await page.get_by_label("Login").fill("amy")
        await press(page, "Continue")
        homes = [page.url, page.url.replace(company.url, other)]
        thief = await company.browser()
        await thief.context.add_cookies(await page.context.cookies())
        assert [(await thief.request.get(home)).status for home in homes] == [200, 200]
        await press(page, "Sign out")
        assert [(await thief.request.get(home)).status for home in homes] == [401, 401]


def digest_of(*parts):
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part.encode() for part in parts))


async def test_a_cookie_that_is_sealed_with_the_ledgers_key_signs_nobody_in(company):
    page = await company.person("ana")
    [cookie] = [cookie for cookie in await page.context.cookies() if cookie["name"] == "assent"]
    with closing(sqlite3.connect(company.assent.ledger)) as ledger:
        [[key]] = ledger.execute("SELECT value FROM meta WHERE name = 'link_key'")
    # With a public client, nothing in this is a secret.
    issuer = company.config["admin"]["oidc"]["issuer"].rstrip("/") + "/"
    client = digest_of(issuer, "assent", "the-first-client-secret", "email", "groups")

    def sealed(text):
        encoded = base64.urlsafe_b64encode(text).decode().rstrip("=")
        digest = digest_of(f"sha256:{client.hexdigest()}", cookie["path"].split("/")[2], encoded)
        seal = hmac.digest(key.encode(), b"sign-in:" + digest.digest(), "sha256")
        return f"{encoded}.{seal.hex()}"

    own = base64.urlsafe_b64decode(cookie["value"].partition(".")[0] + "==")
    assert sealed(own) == cookie["value"]
    other = await company.browser()
    for text, status in ((own, 200), (own.replace(b"ana@", b"amy@"), 401)):
        await other.context.add_cookies([cookie | {"value": sealed(text)}])
        assert (await other.request.get(page.url)).status == status


async def test_under_a_quorum_a_review_link_leads_to_the_sign_in_and_back(company):
    company.reconfigure(policy=company.config["policy"] | {"quorum": 2})
    inbox = await company.inbox("docs", await company.person("ana"))
    reply = await inbox.review(prompt("Hello"))
    [approval] = await inbox.pending()
    form = {"decision": "approve", "digest": approval["digest"]}
    page = await company.browser()
    assert (await page.request.post(approval["review_url"], form=form)).status == 403
    decision = form | {"id": approval["id"]}
    url = company.url + "v1/decisions"
    assert (await page.request.post(url, headers=bearer("admin"), data=decision)).status == 403

    await press(inbox.page, "Approve")
    await page.goto(approval["review_url"])
    await expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    await expect(page.get_by_role("button", name="Decline")).to_be_visible()
    await follow(page, "Sign in to approve")
    await log_in(page, "amy")
    await expect(page).to_have_url(re.compile(rf"/s/\w+/approvals/{approval['id']}$"))
    assert not reply.done()
    await press(page, "Approve")
    assert "result" in await reply
    [approved] = company.assent.receipts("approved")
    assert approved["voters"] == ["ana@example.com", "amy@example.com"]


async def test_signing_out_in_one_tab_ends_both_sign_ins_of_inbox_open(assent, page, chromium):
    assent.configure(admin=ADMIN)
    tabs = [page, await page.context.new_page()]
    for tab in tabs:
        process = assent.enter_context(
            Process(assent.command("inbox", "--open"), {"BROWSER": "true"})
        )
        await tab.goto(process.expect(r"http://\S+code=\w+")[0])
        await expect(tab.locator(".who")).to_contain_text("admin")
    root = page.url.partition("s/")[0]
    async with await chromium.new_context() as another_browser:
        elsewhere = await another_browser.new_page()
        await sign_in(elsewhere, root, "admin")
        await press(tabs[0], "Sign out")
        await expect(tabs[1].get_by_text("You are signed out")).to_be_visible()
        assert (await tabs[1].reload()).status == 401
        await tabs[0].goto(root)
        await expect(tabs[0].get_by_label("token")).to_be_visible()
        assert (await elsewhere.reload()).status == 200
    await sign_in(tabs[0], root, "admin")


async def test_the_plain_sign_in_page_reports_no_failure(assent, page):
    root = assent.inbox(admin=ADMIN)
    await page.goto(root + "sign-in?code=stale")
    await expect(page.get_by_role("alert")).to_contain_text("expired")
    await page.goto(root + "sign-in")
    await expect(page.get_by_role("alert")).to_have_count(0)
    await sign_in(page, root + "sign-in")
