"""A legacy stdio server whose tools send the ask that they are given, and return its reply.

It lists the tools in the JSON file that comes before its transport argument, if there is one.
"""

import json
import sys
from pathlib import Path
from typing import Any


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main() -> None:
    for line in sys.stdin:
        match json.loads(line):
            case {"id": call, "method": "initialize", "params": {"protocolVersion": version}}:
                info = {"name": "asking", "version": "1"}
                result = {"protocolVersion": version, "capabilities": {"tools": {}}}
                send(id=call, result=result | {"serverInfo": info})
            case {"id": call, "method": "tools/call", "params": {"arguments": ask}}:
                send(id=json.dumps(call), **ask)
            case {"method": "notifications/cancelled", "params": {"requestId": call}}:
                send(method="notifications/cancelled", params={"requestId": json.dumps(call)})
            case {"id": call, "method": "tools/list"}:
                tools = json.loads(Path(sys.argv[1]).read_text()) if len(sys.argv) > 2 else []
                send(id=call, result={"tools": tools})
            case {"id": call, "method": _}:
                send(id=call, result={})
            case {"id": ask, **reply}:
                send(id=json.loads(ask), result={"content": [], "structuredContent": reply})


if __name__ == "__main__":
    main()
