"""OAuth with real issuers and a real host, and the fence around private addresses."""

import json
import re
import subprocess
import sys
from collections import Counter

import anyio
import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from rig.company import PASSWORD, PROXY, USER, Company
from rig.process import Process, environment
from rig.python_host import VERSIONS, Host
from rig.real_hosts import claude
from rig.sandbox import NODE, Call
from rig.servers import PACKAGES, PEERS

pytestmark = pytest.mark.timeout(120)


@pytest.fixture(autouse=True)
def own_home(assent, browser, tmp_path):
    """Tokens are kept under the home folder, whatever ledger the config names."""
    assent.variables |= {"HOME": str(tmp_path), "BROWSER": browser.command}


class Issuer:
    """`oidc-provider`, with the server that it guards."""

    def __init__(self, assent, *clients):
        command = [str(NODE / "node"), str(PEERS / "oidc_server.mjs"), json.dumps(clients)]
        self._process = assent.enter_context(Process(command))
        self.url = self._process.expect(r"serving (\S+)")[1]

    def granted(self, grant):
        """For each grant of that type, the refresh token that it took, if any."""
        assert "failed" not in self._process.output
        return re.findall(rf"^granted {grant} (.*)$", self._process.output, re.M)


async def echo_until(command, era, is_done):
    """Call without a pause that a token's life would fit in. Every call must succeed."""
    async with Host().connect(command, era) as client:
        calls = 0
        while calls == 0 or not is_done():
            calls += 1
            result = await client.call_tool("echo", {"text": f"call {calls}"})
            assert result.content[0].text == f"call {calls}"
            await anyio.sleep(0.1)


async def test_ten_processes_share_one_tab_and_spend_each_refresh_token_once(assent, browser):
    issuer = Issuer(assent)
    assent.configure()
    command = assent.command("run", "--url", issuer.url, "--oauth")
    async with anyio.create_task_group() as hosts:
        for era in [*VERSIONS] * 5:
            hosts.start_soon(
                echo_until, command, era, lambda: len(issuer.granted("refresh_token")) >= 8
            )

    assert len(browser.tabs()) == len(issuer.granted("authorization_code")) == 1
    assert set(Counter(issuer.granted("refresh_token")).values()) == {1}

    # The processes left a sign-in that still works, at whatever moment they ended.
    await echo_until([*command, "--headless"], "modern", lambda: True)


KEYS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


def credentials(kind):
    """The same client, as the issuer has registered it and as assent's config has it."""
    if kind not in KEYS:
        secret = {"client_secret": "a secret with + / and %"}
        return secret | {"token_endpoint_auth_method": kind}, secret
    key = KEYS[kind]()
    public = jwt.get_algorithm_by_name(kind).to_jwk(key.public_key(), as_dict=True) | {"kid": "one"}
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    registered = {"token_endpoint_auth_method": "private_key_jwt", "jwks": {"keys": [public]}}
    return registered, {"private_key": pem.decode(), "key_id": "one"}


@pytest.mark.parametrize("kind", ["client_secret_basic", *KEYS])
async def test_client_credentials_get_one_token_after_another(assent, browser, kind):
    registered, configured = credentials(kind)
    machine = {"grant_types": ["client_credentials"], "response_types": [], "redirect_uris": []}
    issuer = Issuer(assent, {"client_id": "agent"} | machine | registered)
    oauth = {"grant": "client_credentials", "client_id": "agent"} | configured
    assent.configure(servers={"erp": {"url": issuer.url, "oauth": oauth}})
    serve = assent.enter_context(Process(assent.command("serve")))
    url = serve.expect(r"serving erp at (\S+)")[1]

    await echo_until(url, "modern", lambda: len(issuer.granted("client_credentials")) >= 2)
    assert browser.tabs() == []


async def test_a_client_secret_is_rotated_under_a_running_run(assent, tmp_path):
    registered, configured = credentials("client_secret_basic")
    machine = {"grant_types": ["client_credentials"], "response_types": [], "redirect_uris": []}
    issuer = Issuer(assent, {"client_id": "agent"} | machine | registered)
    secret = tmp_path / "secret"
    secret.write_text("withdrawn")
    oauth = {"grant": "client_credentials", "client_id": "agent", "client_secret": "${file:secret}"}
    assent.configure(servers={"erp": {"url": issuer.url, "oauth": oauth}})
    run = assent.enter_context(Process(assent.command("run", "erp")))
    host = {"name": "host", "version": "1"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": host}
    initialize = {"jsonrpc": "2.0", "method": "initialize", "params": params}

    run.type(json.dumps(initialize | {"id": 1}))
    run.expect('"error".*invalid_client')
    secret.write_text(configured["client_secret"])
    run.expect("reloaded the config")
    run.type(json.dumps(initialize | {"id": 2}))
    run.expect("guarded-peer")


def test_claude_code_reaches_the_sdks_example_server_through_a_wrapped_entry(
    assent, browser, sandbox, tmp_path
):
    example = PACKAGES / "sdk/dist/esm/examples/server/simpleStreamableHttp.js"
    command = [*sandbox.launcher, "node", str(example), "--oauth", "--oauth-strict"]
    server = sandbox.enter_context(Process(command))
    server.expect("Authorization Server listening")
    server.expect("HTTP Server listening")

    file = tmp_path / "mcp.json"
    entry = {"type": "http", "url": "http://localhost:3000/mcp"}
    file.write_text(json.dumps({"mcpServers": {"example": entry}}))
    assent.configure()
    assent.output("wrap", str(file))
    entry = json.loads(file.read_text())["mcpServers"]["example"]

    wrapped = ["env", f"BROWSER={browser.command}", entry["command"], *entry["args"]]
    conversation = sandbox.start(claude, wrapped, Call("greet", {"name": "Ada"}))
    [result] = conversation.results()
    assert "Hello, Ada!" in result
    assert len(browser.tabs()) == 1
    server.expect("Authenticated user")


PUBLIC, ALSO_PUBLIC, PRIVATE = "203.0.113.1", "203.0.113.2", "10.0.0.1"


@pytest.fixture
def leading(assent, sandbox, tmp_path):
    """The leading server, and a way to sign in to it. All addresses are the sandbox's own."""
    for address in (PUBLIC, ALSO_PUBLIC, PRIVATE):
        subprocess.run([*sandbox.launcher, "ip", "addr", "add", address, "dev", "lo"], check=True)
    pem = str(tmp_path / "server.pem")
    names = f"subjectAltName=IP:{PUBLIC},IP:{ALSO_PUBLIC},IP:{PRIVATE},DNS:localhost"
    key = ["-newkey", "ed25519", "-nodes", "-keyout", pem, "-out", pem, "-subj", "/CN=test"]
    extensions = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(["openssl", "req", "-x509", *key, *extensions], check=True)
    command = [*sandbox.launcher, sys.executable, str(PEERS / "leading_server.py"), pem]
    server = sandbox.enter_context(Process(command))
    server.expect("listening")
    assent.launcher = sandbox.launcher

    def login(own, named, **more):
        oauth = {"grant": "client_credentials", "client_id": "a", "client_secret": "b"} | more
        url = f"https://{own}/mcp?issuer=https://{named}"
        assent.configure(servers={"erp": {"url": url, "ca": pem, "oauth": oauth}})
        command = assent.command("login", "erp")
        ended = subprocess.run(command, env=environment(), capture_output=True, check=False)
        return (ended.stdout + ended.stderr).decode()

    return server, login


def test_a_public_server_leads_to_a_private_address_only_if_that_is_the_configured_issuer(leading):
    server, login = leading
    for inside in (PRIVATE, "localhost"):
        assert "private address" in login(PUBLIC, inside)
    assert "credentials work" in login(PUBLIC, ALSO_PUBLIC)
    server.expect(f"reached {ALSO_PUBLIC}")
    assert set(re.findall(r"reached (\S+)", server.output)) == {PUBLIC, ALSO_PUBLIC}

    assert "credentials work" in login(PUBLIC, PRIVATE, issuer=f"https://{PRIVATE}")
    assert "credentials work" in login(PRIVATE, PRIVATE)
    assert "private address" in login(PRIVATE, "localhost")


def test_a_forward_proxy_carries_the_sign_in_and_is_not_led_inside(
    assent, leading, sandbox, tmp_path
):
    _, login = leading
    company = sandbox.enter_context(Company(tmp_path, sandbox))
    company.start()
    assent.variables["HTTPS_PROXY"] = f"http://{USER}:{PASSWORD}@{PROXY}"

    assert "private address" in login(PUBLIC, PRIVATE)
    assert "credentials work" in login(PUBLIC, ALSO_PUBLIC)
    company.proxy.expect(f"CONNECT {ALSO_PUBLIC}:443")
    assert set(re.findall(r"CONNECT (\S+):443", company.proxy.output)) == {PUBLIC, ALSO_PUBLIC}

    assert "credentials work" in login(PRIVATE, PRIVATE)
    company.proxy.expect(f"CONNECT {PRIVATE}:443")
