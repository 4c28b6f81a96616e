"""What surrounds a fleet: PostgreSQL, nginx with the example's config, and hosts that call it."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

from load.rig.host import Host
from load.rig.messages import Json
from load.rig.tasks import Tasks
from rig.kubernetes import free_ports
from rig.process import Process, environment
from rig.python_host import VERSIONS, Era
from rig.servers import INTEROP

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include assent.conf;
}
"""


@contextmanager
def postgres() -> Iterator[str]:
    """The URL of a new server, which stops when its input is closed."""
    [port] = free_ports(1)
    script = INTEROP.parent / ".ci/with-postgres"
    with subprocess.Popen(
        [script, "sh", "-c", "echo $ASSENT_TEST_POSTGRES; cat"],
        env=environment(PGPORT=str(port)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stdout
        url = server.stdout.readline().strip()
        assert url.startswith("postgres://"), "PostgreSQL did not start"
        yield url


@contextmanager
def nginx(folder: Path, replicas: list[int]) -> Iterator[str]:
    """The URL of a load balancer before the replicas at these ports."""
    [port] = free_ports(1)
    config = (INTEROP.parent / "examples/fleet/nginx.conf").read_text()
    config = config.replace("listen 7400;", f"listen 127.0.0.1:{port};")
    for number, replica in enumerate(replicas, start=1):
        config = config.replace(f"10.0.0.{number}:7400", f"127.0.0.1:{replica}")
    assert ":7400" not in config, "the example names a server that is not one of the replicas"
    (folder / "assent.conf").write_text(config)
    (folder / "nginx.conf").write_text(NGINX)
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with Process([program, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]) as process:
        process.expect(r"using the .* event method")
        yield f"http://127.0.0.1:{port}"


class BalancedHost(Host):
    """Like the SDKs, it never sends a request twice. So any that is lost fails the test."""

    def __init__(self, tasks: Tasks, http: httpx2.AsyncClient, url: str, era: Era) -> None:
        super().__init__(tasks, era)
        self._http, self._url = http, url
        self._headers = {"accept": "application/json, text/event-stream"}

    async def request(self, message: Json) -> Json:
        headers = self._headers.copy()
        if self.era == "modern":
            headers["mcp-protocol-version"] = VERSIONS["modern"]
            headers |= {"mcp-method": message["method"], "mcp-name": message["params"]["name"]}
        async with self._http.stream("POST", self._url, headers=headers, json=message) as reply:
            assert reply.status_code == 200, await reply.aread()
            if session := reply.headers.get("mcp-session-id"):
                self._headers["mcp-session-id"] = session
            response: Json = {}
            async for line in reply.aiter_lines():
                if line.startswith(("data:", "{")):
                    heard = json.loads(line.removeprefix("data:"))
                    if "method" in heard:
                        self._hear(heard)
                    else:
                        response = heard
        assert response, f"the reply had no response to {message}"
        return response

    async def send(self, message: Json) -> None:
        reply = await self._http.post(self._url, headers=self._headers, json=message)
        # An answer is refused if its session has moved to another replica since the ask.
        assert reply.status_code in (202, 409), reply.text
