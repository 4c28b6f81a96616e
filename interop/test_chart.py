"""The Helm chart, before a real kube-apiserver, and what it renders, before the real binary."""

import json
import os
import re
import runpy
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from rig.assent import BINARY
from rig.kubernetes import CHARTS, Cluster, Pod, Refused, run, tool
from rig.python_host import ANSWER
from rig.servers import INTEROP, PYTHON

AGENT, INBOX = "demo-assent", "demo-assent-inbox"
ON_SQLITE = {
    "ConfigMap/demo-assent-config",
    "PersistentVolumeClaim/demo-assent-ledger",
    "Secret/demo-assent-token",
}
OBJECTS = {
    "sqlite": ON_SQLITE | {f"Deployment/{AGENT}"},
    "servers": ON_SQLITE | {f"Deployment/{AGENT}"},
    "parent": ON_SQLITE | {"Deployment/demo"},
    "fleet": {"ConfigMap/demo-assent-config", "ConfigMap/demo-assent-dashboard"}
    | {f"{kind}/{AGENT}" for kind in ("Deployment", "Service", "PodMonitor", "PrometheusRule")}
    | {f"{kind}/{INBOX}" for kind in ("Deployment", "Service", "Ingress")}
    | {f"PodDisruptionBudget/{name}" for name in (AGENT, INBOX)}
    | {f"NetworkPolicy/{name}" for name in (AGENT, INBOX)},
}
EXAMPLES = sorted(path.name.split("-")[0] for path in CHARTS.glob("assent/ci/*-values.yaml"))
PRINTED = ("--show-only", "templates/printed.yaml")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(scope="module")
def releases(cluster):
    return {mode: cluster.release(mode) for mode in OBJECTS}


def deployments(release):
    return [each["metadata"]["name"] for each in release.objects if each["kind"] == "Deployment"]


def bare_pod(template):
    metadata = template["metadata"] | {"name": "pod"}
    return json.dumps(template | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})


def secrets_of(release, deployment):
    """The keys of Secrets that each container gets, as a variable or a file. `*` is all of them."""
    volumes = {each["name"]: each for each in release.pod(deployment)["spec"]["volumes"]}
    found = {}
    for name, container in release.containers(deployment).items():
        sources = [variable.get("valueFrom", {}) for variable in container.get("env", [])]
        refs = [source["secretKeyRef"] for source in sources if "secretKeyRef" in source]
        found[name] = {f"{ref['name']}/{ref['key']}" for ref in refs}
        for mount in container.get("volumeMounts", []):
            if secret := volumes[mount["name"]].get("secret"):
                items = secret.get("items", [{"key": "*"}])
                found[name] |= {f"{secret['secretName']}/{item['key']}" for item in items}
    return found


def with_reviewer(name, *others):
    """Values that add a reviewer after the others."""
    approvers = [{"name": each, "token": f"${{{each.upper()}_TOKEN}}"} for each in (*others, name)]
    return {
        "secrets": {f"{name.upper()}_TOKEN": {"name": "assent", "key": f"{name}-token"}},
        "config": {"admin": {"approvers": approvers}},
    }


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def admin_url(process):
    return process.expect(r"admin.*?(http://127\.0\.0\.1:\d+)")[1]


def docs_container(**fields):
    return {"servers": {"docs": {"container": fields}}}


@pytest.mark.parametrize("mode", OBJECTS)
def test_each_mode_and_its_pods_are_accepted_as_restricted(cluster, releases, mode):
    release = releases[mode]
    assert release.names() == OBJECTS[mode]
    for name in deployments(release):
        assert cluster.admit(bare_pod(release.pod(name))).names() == {"Pod/pod"}


def test_the_cluster_refuses_what_is_not_restricted(cluster, releases):
    with pytest.raises(Refused, match=r'violate PodSecurity "restricted.*mcp-docs'):
        cluster.release("servers", **docs_container(securityContext={"runAsNonRoot": False}))
    pod = json.loads(bare_pod(releases["sqlite"].pod(AGENT)))
    del pod["spec"]["initContainers"][0]["securityContext"]
    with pytest.raises(Refused, match='forbidden: violates PodSecurity "restricted'):
        cluster.admit(json.dumps(pod))


def test_the_options_that_no_example_sets_are_accepted(cluster):
    digest = "sha256:" + "0" * 64
    release = cluster.release(
        "sqlite",
        image={"digest": digest},
        ports={"mcp": 9400, "admin": 9401},
        adminAddress="[::]",
        listenToken={"enabled": False},
        ledger={"volume": {"existingClaim": "kept"}},
        volumes=[{"name": "ca", "configMap": {"name": "ca"}}],
        volumeMounts=[{"name": "ca", "mountPath": "/etc/ca"}],
        agent={"pod": {"initContainers": [{"name": "setup", "image": "setup"}]}},
    )
    assert release.names() == {"ConfigMap/demo-assent-config", f"Deployment/{AGENT}"}
    containers = release.containers(AGENT)
    assert list(containers) == ["assent", "setup", "agent"]
    assert containers["assent"]["image"] == f"registry.example.com/assent@{digest}"
    assert containers["agent"]["env"][0] == {"name": "ASSENT_URL", "value": "http://127.0.0.1:9400"}


@pytest.mark.parametrize("deployment", [AGENT, INBOX])
def test_private_authorities_are_mounted_where_assent_looks(releases, deployment):
    container = releases["fleet"].containers(deployment)["assent"]
    [mount] = [each for each in container["volumeMounts"] if each["name"] == "assent-ca"]
    folders = {"name": "SSL_CERT_DIR", "value": f"/etc/ssl/certs:{mount['mountPath']}"}
    assert folders in container["env"]
    volumes = releases["fleet"].pod(deployment)["spec"]["volumes"]
    [volume] = [each for each in volumes if each["name"] == "assent-ca"]
    assert volume["projected"]["sources"] == [
        {"secret": {"name": "assent-db-ca", "items": [{"key": "ca.crt", "path": "0.pem"}]}},
        {"configMap": {"name": "company-roots", "items": [{"key": "roots.pem", "path": "1.pem"}]}},
    ]


def test_the_longest_release_name_is_accepted(cluster):
    values = CHARTS / "assent/ci/fleet-values.yaml"
    release = cluster.admit(cluster.helm("template", "n" * 53, CHARTS / "assent", "-f", values))
    assert len(release.names()) == len(OBJECTS["fleet"])


@pytest.mark.parametrize(("mode", "name"), [("servers", AGENT), ("parent", "demo")])
def test_assent_starts_first_and_alone_mounts_the_ledger(releases, mode, name):
    containers = releases[mode].containers(name)
    assert [
        (name, each.get("restartPolicy"), "volumeMounts" in each)
        for name, each in containers.items()
    ] == [("assent", "Always", True), ("mcp-docs", "Always", False), ("agent", None, False)]
    assert not any("subPath" in mount for mount in containers["assent"]["volumeMounts"])
    assert releases[mode].pod(name)["spec"]["automountServiceAccountToken"] is False
    assert releases[mode].get("Deployment", name)["spec"]["strategy"] == {"type": "Recreate"}


def test_each_container_gets_only_its_own_secrets(releases):
    assert secrets_of(releases["servers"], AGENT) == {
        "assent": {"assent/*", "demo-assent-token/token", "docs-server/token"},
        "mcp-docs": {"docs-server/token"},
        "agent": {"demo-assent-token/token"},
    }
    both = {"assent/postgres-url", "assent/hook-secret"}
    assert secrets_of(releases["fleet"], INBOX) == {"assent": both | {"assent/ops-token"}}
    assert secrets_of(releases["fleet"], AGENT) == {
        "assent": both | {"assent/listen-token", "assent/crm-token", "assent/model-key"},
        "agent": {"assent/listen-token"},
    }


def test_with_the_inbox_on_no_reviewers_credential_changes_the_agents_pod(cluster, releases):
    values = with_reviewer("ana", "ops")
    for name in "ADMIN", "OIDC", "UNUSED":
        values["secrets"][name] = {"name": "reviewers", "key": name.lower()}
    oidc = {"issuer": "https://id.example.com", "client_id": "assent", "client_secret": "${OIDC}"}
    values["config"]["admin"] |= {"token": "${ADMIN}", "oidc": oidc}
    release = cluster.release("fleet", **values)
    assert release.pod(AGENT) == releases["fleet"].pod(AGENT)
    gained = secrets_of(release, INBOX)["assent"] - secrets_of(releases["fleet"], INBOX)["assent"]
    assert gained == {"assent/ana-token", "reviewers/admin", "reviewers/oidc"}


def test_a_new_reviewer_and_a_rotated_secret_restart_nothing(cluster, releases, tmp_path):
    def status(token):
        headers = {"authorization": f"Bearer {token}"}
        url = admin_url(sidecar) + "/v1/approvals"
        return httpx2.get(url, headers=headers, trust_env=False).status_code

    later = cluster.release("servers", **with_reviewer("ana"))
    assert later.pod(AGENT) == releases["servers"].pod(AGENT)
    pod = Pod(releases["servers"], AGENT, tmp_path)
    first, rotated, anas = pod.secrets["assent", "admin-token"], "r" * 32, "a" * 32
    with pod.start() as sidecar:
        assert status(first) == 200
        pod.secrets |= {("assent", "admin-token"): rotated, ("assent", "ana-token"): anas}
        pod.mount(later)
        sidecar.expect("reloaded the config")
        assert [status(token) for token in (rotated, anas, first)] == [200, 200, 401]


def test_a_secret_that_no_config_reads_is_a_variable_for_whoever_can_use_it(cluster):
    names = ("HTTPS_PROXY", "OTEL_EXPORTER_OTLP_HEADERS", "FOR_A_CHILD")
    secrets = {name: {"name": "other", "key": name} for name in names}
    for servers, expected in ({}, names[:2]), ({"files": {"command": "files"}}, names):
        release = cluster.release("sqlite", secrets=secrets, config={"servers": servers})
        variables = {each["name"] for each in release.containers(AGENT)["assent"]["env"]}
        assert variables & set(names) == set(expected)


def test_what_a_platform_adds_reaches_every_object_and_pod(cluster):
    extra = {"name": "shipper", "image": "registry.example.com/shipper:1.0"}
    pod_name = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}
    own = {"extraContainers": [extra], "annotations": {"own": "deployment"}}
    release = cluster.release(
        "fleet",
        commonLabels={"team": "ml"},
        commonAnnotations={"owner": "ml"},
        env={"POD_NAME": {"valueFrom": pod_name}},
        agent=own | {"serviceAnnotations": {"own": "service"}},
        inbox=own | {"serviceAnnotations": {"own": "service"}},
        podDisruptionBudget={"minAvailable": "50%"},
        networkPolicy={"egress": [{"ports": [{"port": 443}]}]},
    )
    for each in [*release.objects, release.pod(AGENT), release.pod(INBOX)]:
        assert (
            each["metadata"]["labels"]["team"] == each["metadata"]["annotations"]["owner"] == "ml"
        )
    for name, other in (AGENT, INBOX), (INBOX, AGENT):
        containers = release.containers(name)
        assert containers["shipper"]["image"] == extra["image"]
        assert {"name": "POD_NAME", "valueFrom": pod_name} in containers["assent"]["env"]
        for kind in "Deployment", "Service":
            assert release.get(kind, name)["metadata"]["annotations"]["own"] == kind.lower()
        budget = release.get("PodDisruptionBudget", name)["spec"]
        assert (budget["minAvailable"], budget.get("maxUnavailable")) == ("50%", None)
        policy = release.get("NetworkPolicy", name)["spec"]
        assert [rule["ports"][0]["port"] for rule in policy["egress"]] == [53, 443]
        for selector in budget["selector"], policy["podSelector"]:
            assert selects(selector["matchLabels"], release.pod(name))
            assert not selects(selector["matchLabels"], release.pod(other))


def test_the_network_policy_opens_no_port_of_an_agent_that_has_no_service(cluster):
    release = cluster.release("servers", networkPolicy={"enabled": True})
    policy = release.get("NetworkPolicy", AGENT)["spec"]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress"], None)


def test_assent_has_no_fixed_user_and_the_pods_user_is_for_the_others(cluster):
    def users(**values):
        release = cluster.release("servers", **values)
        assert "runAsUser" not in release.pod(AGENT)["spec"]["securityContext"]
        containers = release.containers(AGENT).values()
        return [each["securityContext"].get("runAsUser") for each in containers]

    assert users() == [None, 1000, 1000]
    assert users(sidecar={"securityContext": {"runAsUser": 7}}) == [7, 1000, 1000]
    assert users(agent={"pod": {"securityContext": {"runAsUser": 8}}}) == [None, 8, 8]
    unset = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"))
    assert users(agent={"pod": {"securityContext": unset}}) == [None, None, None]


def test_the_patch_adds_the_sidecar_to_someone_elses_deployment(cluster, tmp_path):
    cluster.kubectl("create", "--filename", INTEROP / "chart/helpdesk.yaml")
    patch = tmp_path / "patch.yaml"
    patch.write_text(cluster.render("patch", *PRINTED, print="patch"))
    flags = ["--patch-file", patch, "--warnings-as-errors", "--output=json"]
    patched = json.loads(cluster.kubectl("patch", "deployment/helpdesk", *flags))
    assert patched["spec"]["strategy"] == {"type": "Recreate"}

    release = cluster.release("patch")
    assert release.names() == ON_SQLITE
    release.objects.append(patched)
    containers = release.containers("helpdesk")
    assert list(containers) == ["assent", "migrate", "app"]
    variables = [each["name"] for each in containers["app"]["env"]]
    assert variables == ["ASSENT_URL", "ASSENT_TOKEN", "CRM_MCP_URL", "REGION"]
    assert containers["app"]["env"][2]["value"] == "$(ASSENT_URL)/crm/mcp"
    assert "is valid" in Pod(release, "helpdesk", tmp_path).exec("check")


def test_the_charts_schema_is_in_step_with_the_configs():
    in_step = runpy.run_path(str(CHARTS / "write_schema.py"))["in_step"]()
    is_in_step = (CHARTS / "assent/values.schema.json").read_text() == in_step
    assert is_in_step, "run: python3 charts/write_schema.py"


def test_the_schema_takes_whatever_assent_reads(cluster, tmp_path):
    sampling = {"allow": "${ALLOW}", "max_tokens": "4_096", "review": "request", "cache": None}
    config = {
        "policy": {"mode": "${MODE:-observe}", "sampling": sampling, "filters": None},
        "servers": {"crm": {"headers": {"x-version": 2}}},
    }
    release = cluster.release("sqlite", config=config, env={"ALLOW": "yes"})
    assert "is valid" in Pod(release, AGENT, tmp_path).exec("check")


def check_before_upgrade(cluster, example, **values):
    config = cluster.render(example, *PRINTED, print="config", **values)
    return run(BINARY, "check", "--no-secrets", "/dev/stdin", stdin=config)


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_documented_check_passes_on_each_example(cluster, example):
    assert "is valid: 1 server" in check_before_upgrade(cluster, example)


def test_the_documented_command_fails_when_helm_does(tmp_path):
    blocks = (CHARTS.parent / "docs/kubernetes.md").read_text().split("```sh\n")
    [command] = [block.split("```")[0] for block in blocks if "print=config" in block]
    (tmp_path / "charts").symlink_to(CHARTS)
    path = os.pathsep.join(str(Path(program).parent) for program in (tool("helm"), BINARY))

    def check(values):
        (tmp_path / "values.yaml").write_text(values)
        return run("/bin/sh", "-c", f'cd "$FOLDER"\n{command}', PATH=path, FOLDER=str(tmp_path))

    values = (CHARTS / "assent/ci/sqlite-values.yaml").read_text()
    assert "is valid: 1 server" in check(values)
    with pytest.raises(Refused, match="comonLabels"):
        check(values + "comonLabels: {}\n")


def test_the_documented_check_finds_what_no_schema_can(cluster):
    config = {"policy": {"sampling": {"rate": "${RATE}"}}}
    assert "is valid" in check_before_upgrade(cluster, "fleet", config=config, env={"RATE": "5/s"})
    with pytest.raises(Refused, match=r"policy\.sampling\.rate"):
        check_before_upgrade(cluster, "fleet", config=config, env={"RATE": "5 a moment"})


def test_each_service_selects_its_own_pods_and_the_monitor_selects_both(releases):
    fleet = releases["fleet"]
    monitor = fleet.get("PodMonitor", AGENT)["spec"]
    for name, other in (AGENT, INBOX), (INBOX, AGENT):
        selector = fleet.get("Service", name)["spec"]["selector"]
        assert selects(selector, fleet.pod(name))
        assert not selects(selector, fleet.pod(other))
        assert selects(monitor["selector"]["matchLabels"], fleet.pod(name))
        [port] = fleet.containers(name)["assent"]["ports"]
        assert port["name"] == monitor["podMetricsEndpoints"][0]["port"]


LISTEN_TOKEN = {"secretKeyRef": {"name": "demo-assent-token", "key": "token"}}
MISTAKES = [
    ("sqlite", {"agent": {"replicas": 2}}, "cannot share a SQLite ledger"),
    ("parent", {"replicas": 2}, "cannot share a SQLite ledger"),
    ("sqlite", {"inbox": {"enabled": True}}, "inbox cannot reach a SQLite ledger"),
    ("fleet", {"inbox": {"ingress": {"host": ""}}}, "needs inbox.enabled and inbox.ingress.host"),
    ("sqlite", {"image": {"repository": ""}}, "there is no published image"),
    ("sqlite", {"agent": {"container": {"image": ""}}}, "set agent.container.image"),
    ("parent", {"assent": {"servers": None}}, "no server to govern"),
    ("sqlite", {"replicas": 2}, "'replicas' not allowed"),
    ("sqlite", {"config": {"policy": {"mode": "watch"}}}, "/config/policy/mode"),
    ("sqlite", {"config": {"servers": {"crm": {"header": {}}}}}, "'header' not allowed"),
    ("fleet", {"networkPolicy": {"adminFrom": []}}, "would shut Prometheus out"),
    ("sqlite", {"print": "patch"}, "set agent.enabled to false"),
    ("sqlite", {"config": {"ledger": {"signing_key": "pem"}}}, "signing_key would be readable"),
    ("sqlite", {"ledger": {"postgres": "postgres://db"}}, "/ledger/postgres"),
    ("sqlite", {"agent": {"pod": {"shareProcessNamespace": True}}}, "shareProcessNamespace"),
    ("sqlite", {"config": {"ledger": {"url": "x.db"}}}, "the chart sets config.ledger.url"),
    ("sqlite", {"config": {"admin": {"token": "${NOPE}"}}}, "reads ${NOPE}; add it to secrets"),
    ("sqlite", {"config": {"admin": {"token": "hunter2"}}}, "admin.token would be readable"),
    (
        "fleet",
        {"config": {"approvals": {"webhook": {"secret": ["${HOOK_SECRET}", "whsec_old"]}}}},
        "webhook.secret would be readable",
    ),
    ("servers", {"servers": {"docs": {"port": 7400}}}, "ports must differ"),
    ("servers", {"config": {"servers": {"docs": {"command": "npx"}}}}, "takes no url or command"),
    ("servers", docs_container(volumeMounts=[{"name": "assent-ledger"}]), "may not mount"),
    ("servers", docs_container(envFrom=[{"secretRef": {"name": "assent"}}]), "read ADMIN_TOKEN"),
    (
        "servers",
        docs_container(env=[{"name": "T", "valueFrom": LISTEN_TOKEN}]),
        "read ASSENT_TOKEN",
    ),
    (
        "fleet",
        {"agent": {"container": {"envFrom": [{"secretRef": {"name": "assent"}}]}}},
        "read ASSENT_LEDGER_URL",
    ),
    (
        "servers",
        {"agent": {"pod": {"initContainers": [{"volumeMounts": [{"name": "assent-ledger"}]}]}}},
        "initContainers may not mount",
    ),
]


@pytest.mark.parametrize(("mode", "values", "why"), MISTAKES, ids=[why for *_, why in MISTAKES])
def test_a_mistake_is_refused_with_its_reason(cluster, mode, values, why):
    with pytest.raises(Refused, match=re.escape(why)):
        cluster.render(mode, **values)


def test_a_variable_with_a_fallback_and_an_escaped_one_need_no_value(cluster, tmp_path):
    headers = {"x-region": "${REGION:-eu}", "x-literal": "$${NAME}"}
    release = cluster.release("sqlite", config={"servers": {"crm": {"headers": headers}}})
    assert "is valid" in Pod(release, AGENT, tmp_path).exec("check")


def test_a_later_values_file_can_unset_parts_of_the_config(cluster, tmp_path):
    servers = {"crm": None, "docs": {"url": "https://docs.example.com/mcp"}}
    config = {"admin": None, "approvals": None, "servers": servers}
    release = cluster.release("fleet", config=config, env=None)
    files = release.get("ConfigMap", "demo-assent-config")["data"]
    assert "listen: 0.0.0.0:7401" in files["sidecar.yaml"]
    for name in AGENT, INBOX:
        assert "is valid: 1 server" in Pod(release, name, tmp_path).exec("check")


def test_a_new_config_restarts_nothing_and_the_ledger_outlives_the_release(cluster):
    def read(name, field):
        return cluster.kubectl("get", name, "--output", f"jsonpath={{{field}}}")

    chart = ["live", CHARTS / "assent", "--values", CHARTS / "assent/ci/sqlite-values.yaml"]
    assert "http://127.0.0.1:7400/crm/mcp" in cluster.helm("install", *chart)
    token = read("secret/live-assent-token", ".data.token")
    with pytest.raises(Refused, match="'alow' not allowed"):
        cluster.helm("upgrade", *chart, "--set", "config.policy.sampling.alow=false")
    cluster.helm("upgrade", *chart, "--set", "config.policy.mode=observe")
    assert "mode: observe" in read("configmap/live-assent-config", ".data")
    assert read("deployment/live-assent", ".metadata.generation") == "1"
    assert read("secret/live-assent-token", ".data.token") == token
    cluster.helm("uninstall", "live")
    assert read("pvc/live-assent-ledger", ".metadata.deletionTimestamp") == ""


def test_a_move_to_postgresql_can_be_rolled_back(cluster):
    for mode in "sqlite", "fleet":
        values = CHARTS / f"assent/ci/{mode}-values.yaml"
        cluster.helm("upgrade", "--install", "moved", CHARTS / "assent", "--values", values)
    cluster.helm("rollback", "moved")
    deployment = json.loads(cluster.kubectl("get", "deployment/moved-assent", "--output=json"))
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}


@pytest.mark.parametrize("mode", OBJECTS)
def test_each_rendered_config_passes_check(releases, mode, tmp_path):
    for name in deployments(releases[mode]):
        assert "is valid" in Pod(releases[mode], name, tmp_path).exec("check")


async def test_the_sidecar_serves_the_agent_alone_and_applies_a_new_config(
    cluster, servers, host, era, tmp_path
):
    docs = {"docs": {"port": urlsplit(servers.endpoint(PYTHON, "http")).port}}
    pod = Pod(cluster.release("servers", servers=docs), AGENT, tmp_path)
    strict = {"policy": {"sampling": {"max_tokens": 7}}}
    with pod.start() as sidecar:
        url = sidecar.expect(r"http://127\.0\.0\.1:\d+/docs/mcp")[0]
        async with httpx2.AsyncClient(trust_env=False) as http:
            for probe in "startupProbe", "readinessProbe", "livenessProbe":
                path = pod.containers["assent"][probe]["httpGet"]["path"]
                reply = await http.get(admin_url(sidecar) + path, headers={"host": "10.1.2.3:7401"})
                assert reply.status_code == 200
            assert (await http.post(url, json={})).status_code == 401

            http.headers["assent-token"] = pod.env("agent")["ASSENT_TOKEN"]
            async with host.connect(streamable_http_client(url, http_client=http), era):
                assert await host.call("summarise", text="One.") == ANSWER
                pod.mount(cluster.release("servers", servers=docs, config=strict))
                sidecar.expect("reloaded the config")
                await host.call("summarise", text="Two.")
    assert [prompt["maxTokens"] == 7 for prompt in host.prompts] == [False, True]
    receipts = map(json.loads, pod.exec("receipts", "list", "--json").splitlines())
    assert [receipt["event"] for receipt in receipts].count("delivered") == 2
    assert (tmp_path / "assent-ledger/ledger.db").is_file()


def test_each_alert_fires_when_it_should(releases, tmp_path):
    rules = releases["fleet"].get("PrometheusRule", AGENT)["spec"]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    tests = shutil.copy(INTEROP / "chart/alerts.yaml", tmp_path)
    run(tool("promtool"), "check", "rules", "--lint-fatal", tmp_path / "rules.json")
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", tests)
    tested = re.findall(r"alertname: (\w+)", (INTEROP / "chart/alerts.yaml").read_text())
    assert set(tested) == {rule["alert"] for rule in rules["groups"][0]["rules"]}


def test_each_dashboard_query_parses(releases, tmp_path):
    [text] = releases["fleet"].get("ConfigMap", "demo-assent-dashboard")["data"].values()
    panels = json.loads(re.sub(r"\$__(range|rate_interval)", "5m", text))["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    assert f"{len(queries)} rules" in run(
        tool("promtool"), "check", "rules", tmp_path / "rules.json"
    )


def test_every_metric_that_the_chart_reads_is_exported(releases, tmp_path):
    read = set(re.findall(r"(assent_\w+?)(?:_bucket)?\{", json.dumps(releases["fleet"].objects)))
    with Pod(releases["servers"], AGENT, tmp_path).start() as sidecar:
        metrics = httpx2.get(admin_url(sidecar) + "/metrics", trust_env=False).text
    assert read
    assert read <= set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE))
    run(tool("promtool"), "check", "metrics", stdin=metrics)
