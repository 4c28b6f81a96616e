"""What a user of Claude Desktop does on Windows, under Wine. `.ci/windows` starts this."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

PROGRAMS = Path(sys.argv[1])
[HOME] = [home for home in (PROGRAMS.parent / "users").iterdir() if home.name != "Public"]
HOSTS_FILE = (
    "AppData/Local/Packages/Claude_1a2b/LocalCache/Roaming/Claude/claude_desktop_config.json"
)
PEER = r"C:\programs\peer.exe"
ANSWER = {"role": "assistant", "content": {"type": "text", "text": "Teal."}, "model": "m"}


def terminal(*arguments: str) -> str:
    command = ["wine", r"C:\programs\assent.exe", *arguments]
    output = subprocess.check_output(command, stdin=subprocess.DEVNULL, cwd=HOME, text=True)
    print(f"> assent {' '.join(arguments)}\n{output}", end="", flush=True)
    return output


def install() -> None:
    """Node's installer puts a script for Unix beside `npx.cmd`."""
    node = PROGRAMS / "node js"
    node.mkdir()
    (node / "npx").write_text("#!/bin/sh\n")
    (node / "npx.cmd").write_text("@C:\\programs\\peer.exe server %*\r\n")
    (HOME / HOSTS_FILE).parent.mkdir(parents=True)
    entry = {"command": "npx", "args": ["-y", "some-server"]}
    (HOME / HOSTS_FILE).write_text(json.dumps({"mcpServers": {"docs": entry}}))


def review_an_ask(command: list[str]) -> None:
    launch = ["wine", PEER, "host", *command]
    host = subprocess.Popen(launch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    to_assent, from_assent = host.stdin, host.stdout
    assert to_assent
    assert from_assent

    def send(**message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=to_assent, flush=True)

    hello = {"protocolVersion": "2025-11-25", "capabilities": {"sampling": {}}}
    send(id=1, method="initialize", params=hello | {"clientInfo": {"name": "host", "version": "1"}})
    assert json.loads(from_assent.readline())["result"]["serverInfo"]["name"] == "peer"
    send(method="notifications/initialized")
    send(id=2, method="tools/call", params={"name": "work"})

    for phase in ("request", "response"):
        while not (waiting := terminal("approvals", "list", "--json")):
            time.sleep(0.1)
        approval = json.loads(waiting)
        assert approval["phase"] == phase
        terminal("approvals", "approve", approval["id"])
        message = json.loads(from_assent.readline())
        if phase == "request":
            send(id=message["id"], result=ANSWER)
    assert message["result"]["structuredContent"]["result"] == ANSWER
    to_assent.close()
    assert host.wait() == 0


def main() -> None:
    signal.alarm(180)
    install()
    passed_on = subprocess.check_output(["wine", PEER, "host", PEER, "variables"], text=True)
    assert "USERPROFILE" in passed_on
    assert "PATHEXT" not in passed_on
    before = (HOME / HOSTS_FILE).read_bytes()
    assert "would wrap docs" in terminal("wrap")
    terminal("wrap", HOSTS_FILE, "--review")
    entry = json.loads((HOME / HOSTS_FILE).read_text())["mcpServers"]["docs"]
    review_an_ask([entry["command"], *entry["args"]])
    # An entry that was written by hand names no folder.
    review_an_ask([entry["command"], "run", "--review", "--", "npx", "-y", "some-server"])

    assert "intact" in terminal("receipts", "verify")
    # A packaged host would have redirected anything new under AppData.
    assert list(HOME.rglob("ledger.db")) == [HOME / ".local/state/assent/ledger.db"]
    terminal("unwrap", HOSTS_FILE)
    assert (HOME / HOSTS_FILE).read_bytes() == before
    print("Reviewed asks ran on Windows.")


if __name__ == "__main__":
    main()
