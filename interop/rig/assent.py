"""The binary under test, with a config and a ledger of its own."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rig.process import PATIENCE, Process, environment
from rig.servers import INTEROP, Endpoint, Server, Servers, Transport

BINARY = Path(os.environ.get("ASSENT_BIN", INTEROP.parent / "target/debug/assent")).resolve()


class Pairing(NamedTuple):
    """How the host reaches assent, and how assent reaches the server."""

    command: Literal["run", "serve"]
    transport: Transport

    def __str__(self) -> str:
        return f"{self.command}-{self.transport}"


RUN_STDIO = Pairing("run", "stdio")
RUN_HTTP = Pairing("run", "http")
SERVE_STDIO = Pairing("serve", "stdio")
SERVE_HTTP = Pairing("serve", "http")
PAIRINGS = [RUN_STDIO, RUN_HTTP, SERVE_STDIO, SERVE_HTTP]


class Assent(ExitStack):
    admin_url: str
    """The admin port's root, once `serve` or `inbox` has started."""
    process: Process
    """That `serve` or `inbox`."""

    def __init__(self, folder: Path, servers: Servers) -> None:
        assert BINARY.is_file(), f"no binary at {BINARY}: run `cargo build`, or set ASSENT_BIN"
        super().__init__()
        self.variables: dict[str, str] = {}
        """Added to the environment of every command."""
        self.launcher: list[str] = []
        """A program, such as `prlimit`, that starts every command."""
        self.ledger = folder / "ledger.db"
        self._config = folder / "assent.yaml"
        self._servers = servers

    def before(self, server: Server, pairing: Pairing, *flags: str, **config: Any) -> Endpoint:
        """Put assent in front of `server`, and say where a host connects.

        The keyword arguments are the top-level keys of the config.
        """
        self.configure(**config)
        upstream = self._servers.endpoint(server, pairing.transport)
        target = ["--url", upstream] if isinstance(upstream, str) else ["--", *upstream]
        command = self.command(pairing.command, *flags) + target
        if pairing.command == "run":
            return command
        return self._listen(command).expect(r"http://127\.0\.0\.1:\d+/[^/\s]+/mcp")[0]

    def serve(self, **config: Any) -> None:
        """Serve the config's own servers."""
        self.configure(**config)
        self._listen(self.command("serve"))

    def inbox(self, **config: Any) -> str:
        """Start the admin port alone, and return its root."""
        self.configure(**config)
        self._listen(self.command("inbox"))
        return self.admin_url

    def _listen(self, command: list[str]) -> Process:
        process = self.process = self.enter_context(Process(command))
        self.admin_url = process.expect(r"admin.*?(http://127\.0\.0\.1:\d+/)")[1]
        return process

    def configure(self, **config: Any) -> None:
        config["listen"] = "127.0.0.1:0"
        config["admin"] = {"listen": "127.0.0.1:0"} | config.get("admin", {})
        # The developer's own desktop is not to hear of every test.
        config["approvals"] = {"notify": "off"} | config.get("approvals", {})
        config["ledger"] = {"url": str(self.ledger)} | config.get("ledger", {})
        self._config.write_text(json.dumps(config, indent=2))  # JSON is YAML.

    def command(self, *arguments: str) -> list[str]:
        """A command line. It always names its config, or assent would read the developer's own."""
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        launcher = self.launcher + (["env", *variables] if variables else [])
        return [*launcher, str(BINARY), *arguments, "--config", str(self._config)]

    def output(self, *arguments: str) -> str:
        """What a command prints. It must succeed."""
        command = self.command(*arguments)
        return subprocess.check_output(command, env=environment(), timeout=PATIENCE, text=True)

    def listing(self, *arguments: str) -> list[dict[str, Any]]:
        """The rows of a command such as `approvals list`."""
        return [json.loads(line) for line in self.output(*arguments, "--json").splitlines()]

    def open_approval(self) -> dict[str, Any]:
        """Wait for an approval to open. It must be the only one, and still open."""
        with Process(self.command("approvals", "watch")) as watch:
            watch.expect("apr_")
        [approval] = self.listing("approvals", "list")
        return approval

    def receipts(self, event: str) -> list[dict[str, Any]]:
        receipts = self.listing("receipts", "list", "--limit", "1000")
        return [receipt for receipt in receipts if receipt["event"] == event]

    def refusals(self) -> list[str]:
        """The reason of each refusal so far."""
        return [receipt["reason"] for receipt in self.receipts("refused")]
