"""A real API server with no nodes, and a stand-in for the kubelet that runs assent's container."""

import base64
import json
import os
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rig.assent import BINARY
from rig.process import PATIENCE, Process, environment
from rig.servers import INTEROP

CHARTS = INTEROP.parent / "charts"
NAMESPACE = "agents"

Json = dict[str, Any]


class Refused(Exception):
    """A program exited with an error. The message is what it printed."""


def tool(name: str) -> str:
    found = shutil.which(name, path=f"{INTEROP / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    assert found, f"{name} is missing: run .ci/install-kubernetes"
    return found


def run(*command: str | Path, stdin: str = "", **env: str) -> str:
    done = subprocess.run(
        command,
        input=stdin,
        env=environment(**env),
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )
    if done.returncode:
        raise Refused(done.stdout + done.stderr)
    return done.stdout


def free_ports(count: int) -> list[int]:
    """For programs that cannot be given port 0."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Release:
    """A chart's objects, as the API server would store them."""

    def __init__(self, objects: list[Json]) -> None:
        self.objects = objects

    def names(self) -> set[str]:
        return {f"{each['kind']}/{each['metadata']['name']}" for each in self.objects}

    def get(self, kind: str, name: str) -> Json:
        [found] = (o for o in self.objects if (o["kind"], o["metadata"]["name"]) == (kind, name))
        return found

    def pod(self, deployment: str) -> Json:
        template: Json = self.get("Deployment", deployment)["spec"]["template"]
        return template

    def containers(self, deployment: str) -> dict[str, Json]:
        """By name, in the order in which they start."""
        spec = self.pod(deployment)["spec"]
        return {each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]}


class Cluster(ExitStack):
    """Its one namespace enforces Pod Security "restricted"."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._kubeconfig = folder / "kubeconfig"

    def start(self) -> None:
        folder, token = self._folder, secrets.token_hex()
        client, peer, port = free_ports(3)
        etcd = f"http://127.0.0.1:{client}"
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        run(tool("openssl"), "genrsa", "-out", folder / "accounts.key", "2048")
        self._spawn(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=f"http://127.0.0.1:{peer}",
        ).expect("ready to serve client requests")
        self._spawn(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            cert_dir=folder,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_key_file=folder / "accounts.key",
            service_account_signing_key_file=folder / "accounts.key",
            service_account_issuer="https://127.0.0.1",
            service_cluster_ip_range="10.0.0.0/24",
            # No controller runs that would make a namespace's default account.
            disable_admission_plugins="ServiceAccount",
        ).expect("allocated clusterIPs")  # For its own Service, which it makes once it is ready.
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        self._kubeconfig.touch(0o600)
        self._kubeconfig.write_text(json.dumps(kubeconfig))
        self.kubectl("create", "--filename", INTEROP / "chart/cluster.yaml")
        self.kubectl("wait", "--for", "condition=Established", "crd", "--all")

    def _spawn(self, name: str, **flags: object) -> Process:
        arguments = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        return self.enter_context(Process([tool(name), *arguments]))

    def _client(self, name: str, *arguments: str | Path, stdin: str) -> str:
        """With a home of its own, so that the caller's clusters and repositories stay out."""
        home, config = str(self._folder), str(self._kubeconfig)
        return run(tool(name), *arguments, stdin=stdin, HOME=home, KUBECONFIG=config)

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return self._client("kubectl", *arguments, stdin=stdin)

    def helm(self, *arguments: str | Path, stdin: str = "") -> str:
        return self._client("helm", *arguments, stdin=stdin)

    def render(self, mode: str, *flags: str, **values: Any) -> str:
        """The release `demo` of a file in the chart's `ci/`, or with `parent` of charts/example.

        The keyword arguments override top-level values.
        """
        if mode == "parent":
            source: list[str | Path] = [self._parent()]
        else:
            source = [CHARTS / "assent", "--values", CHARTS / f"assent/ci/{mode}-values.yaml"]
        source += flags
        return self.helm("template", "demo", *source, "--values", "-", stdin=json.dumps(values))

    def _parent(self) -> Path:
        """A copy, since Helm writes a chart's dependencies into it."""
        parent = self._folder / "charts/example"
        if not parent.exists():
            shutil.copytree(CHARTS, parent.parent)
            self.helm("dependency", "update", "--skip-refresh", parent)
        return parent

    def admit(self, manifests: str) -> Release:
        """Have the API server judge `manifests`, and store nothing.

        Pod Security only warns of a Deployment's template, so a warning counts as a refusal.
        """
        flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json"]
        printed = self.kubectl("apply", "--server-side", *flags, "--filename=-", stdin=manifests)
        accepted = json.loads(printed)
        return Release(accepted.get("items", [accepted]))

    def release(self, mode: str, **values: Any) -> Release:
        return self.admit(self.render(mode, **values))


class Pod:
    """A Deployment's pod on this machine: its volumes are folders, and its ports are free ones."""

    def __init__(self, release: Release, deployment: str, folder: Path) -> None:
        self._folder = folder
        self._volumes = release.pod(deployment)["spec"]["volumes"]
        self.containers = release.containers(deployment)
        self.secrets = {
            ("assent", "postgres-url"): "postgres://assent@127.0.0.1/assent",
            ("assent", "admin-token"): secrets.token_urlsafe(),
            ("assent", "hook-secret"): "whsec_" + base64.b64encode(os.urandom(32)).decode(),
        }
        self.mount(release)

    def mount(self, release: Release) -> None:
        """Write the files of the ConfigMaps and the Secrets, as the kubelet keeps doing."""
        for secret in (each for each in release.objects if each["kind"] == "Secret"):
            for key, value in secret["data"].items():
                place = secret["metadata"]["name"], key
                self.secrets.setdefault(place, base64.b64decode(value).decode())
        for volume in self._volumes:
            folder = self._folder / volume["name"]
            folder.mkdir(exist_ok=True)
            files = {}
            if "configMap" in volume:
                data = release.get("ConfigMap", volume["configMap"]["name"])["data"]
                files = {name: self._localised(text) for name, text in data.items()}
            elif "secret" in volume:
                files = self._files_of(volume["secret"])
            for name, text in files.items():
                (folder / name).write_text(text)

    def _files_of(self, source: Json) -> dict[str, str]:
        name = source["secretName"]
        if "items" in source:
            return {item["path"]: self._secret(name, item["key"]) for item in source["items"]}
        return {key: value for (own, key), value in self.secrets.items() if own == name}

    def _secret(self, name: str, key: str) -> str:
        return self.secrets.setdefault((name, key), secrets.token_urlsafe())

    def _localised(self, config: str) -> str:
        for address in ("127.0.0.1:7400", "0.0.0.0:7401"):
            config = config.replace(address, "127.0.0.1:0")
        for mount in self.containers["assent"]["volumeMounts"]:
            folder = self._folder / mount["name"]
            config = config.replace(f"file:{mount['mountPath']}/", f"file:{folder}/")
        return config

    def env(self, container: str) -> dict[str, str]:
        spec, env = self.containers[container], {}
        for variable in spec.get("env", []):
            if ref := variable.get("valueFrom", {}).get("secretKeyRef"):
                value = self._secret(ref["name"], ref["key"])
            else:
                value = variable["value"]
                for mount in spec.get("volumeMounts", []):
                    if Path(value).is_relative_to(mount["mountPath"]):
                        inside = Path(value).relative_to(mount["mountPath"])
                        value = str(self._folder / mount["name"] / inside)
                        break
            env[variable["name"]] = value
        env.pop("OTEL_EXPORTER_OTLP_ENDPOINT", None)  # It names a Service of the cluster.
        return env

    def start(self) -> Process:
        return Process([str(BINARY), *self.containers["assent"]["args"]], self.env("assent"))

    def exec(self, *arguments: str) -> str:
        """As `kubectl exec -c assent -- assent …` does."""
        return run(BINARY, *arguments, **self.env("assent"))
