"""An OTLP collector that decodes with the official protobuf classes, and a model's API."""

import json
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

import httpx2
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from rig.listener import Listener
from rig.process import PATIENCE
from rig.python_host import ANSWER, Json


def attributes(pairs: Iterable[KeyValue]) -> Json:
    def plain(value: Any) -> Any:
        if value.HasField("array_value"):
            return [plain(item) for item in value.array_value.values]
        return getattr(value, value.WhichOneof("value"))

    return {pair.key: plain(pair.value) for pair in pairs}


@dataclass
class Span:
    name: str
    kind: str
    trace: str
    id: str
    parent: str
    links: list[str]
    start: int
    end: int
    failed: bool
    attributes: Json
    resource: Json

    @classmethod
    def decode(cls, span: trace_pb2.Span, resource: Json) -> Self:
        return cls(
            name=span.name,
            kind=trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
            trace=span.trace_id.hex(),
            id=span.span_id.hex(),
            parent=span.parent_span_id.hex(),
            links=[link.span_id.hex() for link in span.links],
            start=span.start_time_unix_nano,
            end=span.end_time_unix_nano,
            failed=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
            attributes=attributes(span.attributes),
            resource=resource,
        )

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace}-{self.id}-01"


@dataclass(frozen=True)
class Post:
    path: str
    headers: Message
    body: bytes


class Recorder(Listener):
    """Keeps what is posted to it, and gives everything the same reply."""

    reply = b""

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.posts: list[Post] = []
        self.posted = threading.Condition()

    def wait(self, until: Callable[[], object]) -> None:
        with self.posted:
            assert self.posted.wait_for(until, PATIENCE)


class _Handler(BaseHTTPRequestHandler):
    server: Recorder

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        with self.server.posted:
            self.server.posts.append(Post(self.path, self.headers, body))
            self.server.posted.notify_all()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(self.server.reply)))
        self.end_headers()
        self.wfile.write(self.server.reply)


class Collector(Recorder):
    def _bodies(self, signal: str) -> list[bytes]:
        return [post.body for post in self.posts if post.path == f"/v1/{signal}"]

    def spans(self, name: str = "") -> list[Span]:
        """Those whose name starts with `name`, oldest first."""
        spans = [
            Span.decode(span, attributes(resource.resource.attributes))
            for body in self._bodies("traces")
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
            if span.name.startswith(name)
        ]
        return sorted(spans, key=lambda span: span.start)

    def children(self, parent: Span) -> list[str]:
        return [s.name for s in self.spans() if (s.trace, s.parent) == (parent.trace, parent.id)]

    def metrics(self) -> dict[str, Any]:
        """The latest export of each metric."""
        return {
            metric.name: metric
            for body in self._bodies("metrics")
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics
            for scope in resource.scope_metrics
            for metric in scope.metrics
        }


class Provider(Recorder):
    """Speaks Chat Completions."""

    reply = json.dumps(
        {
            "model": "small-1-0613",
            "choices": [
                {"message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
            ],
            "usage": {"prompt_tokens": 11, "completion_tokens": 7},
        }
    ).encode()

    @property
    def config(self) -> Json:
        """The sections of a config in which it answers every ask."""
        return {
            "providers": {"local": {"kind": "openai", "base_url": f"{self.url}/v1"}},
            "models": [{"name": "small-1", "provider": "local"}],
            "policy": {"sampling": {"answer_with": "provider", "review": []}},
        }


class Scrape:
    def __init__(self, admin_url: str) -> None:
        response = httpx2.get(f"{admin_url}metrics", trust_env=False, timeout=PATIENCE)
        self.text = response.raise_for_status().text

    def sum(self, name: str, **labels: str) -> float:
        """Of the series with these labels. There must be one."""
        values = [
            float(value)
            for own, value in re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.text, re.MULTILINE)
            if all(f'{key}="{label}"' in own for key, label in labels.items())
        ]
        assert values, f"no {name} with {labels} in:\n{self.text}"
        return sum(values)
