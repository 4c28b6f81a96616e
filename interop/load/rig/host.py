"""A host of either era, on stdio or over HTTP, whose model and user the test writes."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from load.rig import http
from load.rig.messages import Json, completion, decode, encode, rpc
from load.rig.sidecar import Sidecar
from load.rig.tasks import LOST, Tasks
from rig.python_host import VERSIONS, Era

CAPABILITIES: Json = {"sampling": {"tools": {}}, "elicitation": {"form": {}}}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": VERSIONS["modern"],
    "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
}


async def say_teal(_ask: Json) -> Json:
    return completion("Teal.")


class Host(ABC):
    sidecar: Sidecar
    """The process that it speaks to, unless a load balancer chooses."""

    def __init__(self, tasks: Tasks, era: Era) -> None:
        self.era = era
        self.answer: Callable[[Json], Awaitable[Json]] = say_teal
        self._tasks = tasks
        self._ids = itertools.count()

    @abstractmethod
    async def request(self, message: Json) -> Json:
        """Send a request and wait for its response. Cancelling this gives up on it."""

    @abstractmethod
    async def send(self, message: Json) -> None: ...

    async def connect(self) -> Json:
        """Make the legacy handshake, and return the response to `initialize`."""
        if self.era == "modern":
            return {}
        params = {"protocolVersion": VERSIONS["legacy"], "capabilities": CAPABILITIES}
        response = await self.request(rpc(id=next(self._ids), method="initialize", params=params))
        if "result" in response:
            await self.send(rpc(method="notifications/initialized"))
        return response

    async def call(self, tool: str, **arguments: object) -> Json:
        """Call a tool, answer what it asks, and return the last response."""
        first: Json = {"name": tool, "arguments": arguments}
        params = first = first | ({"_meta": MODERN_META} if self.era == "modern" else {})
        while True:
            response = await self.request(
                rpc(id=next(self._ids), method="tools/call", params=params)
            )
            result = response.get("result", {})
            if result.get("resultType") != "input_required":
                return response
            params = first | {"requestState": result["requestState"]}
            if asks := result.get("inputRequests"):
                params["inputResponses"] = {key: await self.answer(asks[key]) for key in asks}

    def _hear(self, message: Json) -> None:
        async def answer() -> None:
            await self.send(rpc(id=message["id"], result=await self.answer(message)))

        if "id" in message:
            self._tasks.spawn(answer())


class StdioHost(Host):
    """Speaks to the present life of its sidecar."""

    def __init__(self, tasks: Tasks, sidecar: Sidecar, era: Era) -> None:
        super().__init__(tasks, era)
        self.sidecar = sidecar
        assert sidecar.process.stdin
        assert sidecar.process.stdout
        self._stdin, self._one_line = sidecar.process.stdin, asyncio.Lock()
        self._awaited: dict[int, asyncio.Future[Json]] = {}
        self._reading = tasks.spawn(self._read(sidecar.process.stdout))

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        while True:
            message = decode(await stdout.readuntil())
            if "method" in message:
                self._hear(message)
            elif awaited := self._awaited.pop(message.get("id", -1), None):
                awaited.set_result(message)

    async def request(self, message: Json) -> Json:
        response = self._awaited[message["id"]] = asyncio.Future()
        try:
            await self.send(message)
            either: list[asyncio.Future[Any]] = [response, self._reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            cancel = rpc(method="notifications/cancelled", params={"requestId": message["id"]})
            self._tasks.spawn(self.send(cancel))
            raise
        if not response.done():
            raise ConnectionResetError
        return response.result()

    async def send(self, message: Json) -> None:
        async with self._one_line:
            await http.write(self._stdin, [*encode(message), b"\n"])


class HttpHost(Host):
    """Follows its sidecar across restarts."""

    def __init__(self, tasks: Tasks, sidecar: Sidecar, era: Era, server: str, user: str) -> None:
        super().__init__(tasks, era)
        self.sidecar = sidecar
        self.chunked = False
        self._path, self._headers = f"/{server}/mcp", {"x-user": user}

    async def request(self, message: Json) -> Json:
        # A retry has a handle, and so can be sent again at no cost.
        if "requestState" in message["params"] and not self.chunked:
            with suppress(*LOST):
                return await self._post(message)
        return await self._post(message)

    async def send(self, message: Json) -> None:
        await self._post(message)

    async def leave(self) -> None:
        """End the legacy session."""
        async with http.request("DELETE", await self.sidecar.url(self._path), self._headers):
            pass

    async def _post(self, message: Json) -> Json:
        url, headers = await self.sidecar.url(self._path), self._headers.copy()
        if self.era == "modern":
            headers["mcp-protocol-version"] = VERSIONS["modern"]
            headers |= {"mcp-method": message["method"], "mcp-name": message["params"]["name"]}
        async with http.request("POST", url, headers, message, self.chunked) as reply:
            if reply.status == 404:
                raise ConnectionResetError("the session has ended")
            if session := reply.headers.get("mcp-session-id"):
                self._headers["mcp-session-id"] = session
            response: Json = {}
            async for heard in reply.messages():
                if "method" in heard:
                    self._hear(heard)
                else:
                    response = heard
        if not response and "method" in message and "id" in message:
            raise ConnectionResetError("the reply had no response")
        return response
