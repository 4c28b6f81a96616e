"""Fixtures. A test that takes `pairing` or `era` runs once for each."""

import os
import shutil
import uuid
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

import pytest
from playwright.async_api import Browser as Chromium
from playwright.async_api import ConsoleMessage, Page, Request, async_playwright

from rig.assent import PAIRINGS, Assent, Pairing
from rig.browser import Browser
from rig.inbox import Inbox, open_inbox
from rig.python_host import VERSIONS, Era, Host
from rig.sandbox import Sandbox
from rig.servers import Servers
from rig.webhook import Webhook


def pytest_configure() -> None:
    """The SDK's HTTP client would send this process's own calls to the machine's proxy."""
    for name in list(os.environ):
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            del os.environ[name]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--real-model", action="store_true", help="also test the model at MODEL_URL")


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    if collection_path.name == "test_real_model.py" and not config.getoption("--real-model"):
        return True
    return None


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def servers() -> Iterator[Servers]:
    with Servers() as servers:
        yield servers


@pytest.fixture
def assent(tmp_path: Path, servers: Servers) -> Iterator[Assent]:
    with Assent(tmp_path, servers) as assent:
        yield assent


@pytest.fixture
def sandbox(tmp_path: Path) -> Iterator[Sandbox]:
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    with Webhook() as webhook:
        yield webhook


@pytest.fixture
def browser(tmp_path: Path) -> Browser:
    return Browser(tmp_path)


@pytest.fixture
def host() -> Host:
    return Host()


@pytest.fixture
def task() -> str:
    """A name under which the Python server keeps one test's notes. Tests share HTTP servers."""
    return f"task {uuid.uuid4().hex[:8]}"


@pytest.fixture(params=PAIRINGS, ids=str)
def pairing(request: pytest.FixtureRequest) -> Pairing:
    return cast(Pairing, request.param)


@pytest.fixture(params=VERSIONS)
def era(request: pytest.FixtureRequest) -> Era:
    return cast(Era, request.param)


@pytest.fixture(scope="module")
async def chromium() -> AsyncIterator[Chromium]:
    program = shutil.which("chromium")
    assert program, "there is no `chromium` on PATH"
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program)


@pytest.fixture
async def page(chromium: Chromium) -> AsyncIterator[Page]:
    """Fails its test on a script error, a dialog, a breach of the CSP or a request to outside."""
    faults: list[object] = []

    def on_request(request: Request) -> None:
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    def on_console(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    async with await chromium.new_context() as context:
        context.on("request", on_request)
        context.on("console", on_console)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: faults.append(dialog.message))
        yield await context.new_page()
    assert faults == []


@pytest.fixture
async def stranger(chromium: Chromium) -> AsyncIterator[Page]:
    """A browser that has not signed in, and runs no scripts."""
    async with await chromium.new_context(java_script_enabled=False) as context:
        yield await context.new_page()


@pytest.fixture
async def inbox(assent: Assent, page: Page) -> AsyncIterator[Inbox]:
    async with open_inbox(assent, page) as inbox:
        yield inbox
