"""Runs `peers/typescript_host.mjs`, a host on either official TypeScript SDK."""

import json
import subprocess
from dataclasses import dataclass
from typing import Literal

from rig.process import environment
from rig.python_host import VERSIONS, Era, Json
from rig.servers import PEERS, Endpoint

Sdk = Literal["v1", "v2"]


@dataclass(frozen=True)
class Visit:
    """What the host saw."""

    tools: list[str]
    asks: list[Json]
    """The params of every ask that reached the model or the user."""
    outcomes: list[Json]
    """For each attempt at the call, `text` and `isError`, or `error`."""


def visit(
    endpoint: Endpoint,
    tool: str,
    arguments: Json | None = None,
    *,
    sdk: Sdk = "v1",
    era: Era = "legacy",
    attempts: int = 1,
) -> Visit:
    """Connect, list the tools, and call one until it succeeds or `attempts` are used up."""
    plan = {
        "sdk": sdk,
        "pin": VERSIONS[era] if era == "modern" else None,
        "endpoint": endpoint,
        "call": {"name": tool, "arguments": arguments or {}},
        "attempts": attempts,
    }
    command = ["node", str(PEERS / "typescript_host.mjs"), json.dumps(plan)]
    return Visit(**json.loads(subprocess.check_output(command, env=environment(), timeout=150)))
