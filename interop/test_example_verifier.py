"""`examples/verify` checks a real export by the documented format, and agrees with assent."""

import json
import runpy
import subprocess
import sys

import pytest

from rig.assent import BINARY, RUN_STDIO
from rig.servers import INTEROP, PYTHON

SCRIPT = INTEROP.parent / "examples/verify/verify.py"
hash_of = runpy.run_path(str(SCRIPT))["hash_of"]
AWKWARD = 'é日🙂 "quoted" \\ / \x7f \u2028 \u202e \x1b'


def rehashed(receipts):
    """What someone without the key can do: make every number and hash fit again."""
    before = receipts[0]["prev_hash"]
    for seq, receipt in enumerate(receipts, 1):
        receipt |= {"seq": seq, "prev_hash": before}
        before = receipt["hash"] = hash_of(receipt)
    return receipts


def unsigned(receipt):
    return {key: value for key, value in receipt.items() if key != "signature"}


TAMPERINGS = {
    "appended": lambda chain: [*chain, unsigned(chain[-1])],
    "appended with another's signature": lambda chain: [*chain, dict(chain[-1])],
    "inserted": lambda chain: [*chain[:2], unsigned(chain[1]), *chain[2:]],
    "changed": lambda chain: [chain[0], chain[1] | {"principal": "eve"}, *chain[2:]],
    "stripped": lambda chain: [chain[0], unsigned(chain[1]), *chain[2:]],
    "all stripped": lambda chain: [unsigned(receipt) for receipt in chain],
    "removed": lambda chain: [chain[0], *chain[2:]],
}


@pytest.fixture
def keys(tmp_path):
    for name in ("own", "other"):
        for command in (
            f"openssl genpkey -algorithm ed25519 -out {name}.pem",
            f"openssl pkey -pubout -in {name}.pem -out {name}.pub",
        ):
            subprocess.run(command.split(), cwd=tmp_path, check=True)


@pytest.mark.usefixtures("keys")
async def test_the_script_and_assent_pass_an_export_and_fail_each_tampering(assent, host, tmp_path):
    def verdicts(export, *flags):
        (tmp_path / "export.jsonl").write_text(export, encoding="utf-8")
        commands = [[sys.executable, SCRIPT], [BINARY, "receipts", "verify"]]
        runs = [
            subprocess.run([*command, "export.jsonl", *flags], cwd=tmp_path, capture_output=True)
            for command in commands
        ]
        assert not any(b"Traceback" in run.stderr for run in runs)
        return [run.returncode for run in runs]

    endpoint = assent.before(PYTHON, RUN_STDIO, ledger={"signing_key": "${file:own.pem}"})
    async with host.connect(endpoint, "modern"):
        await host.call("summarise", text="A long story.")
    assent.output("block", "--principal", AWKWARD)
    export = assent.output("receipts", "export")
    (tmp_path / "head.json").write_text(assent.output("receipts", "checkpoint"))
    lines = export.removesuffix("\n").split("\n")
    own, head = ["--key", "own.pub"], ["--checkpoint", "head.json"]

    assert verdicts(export, *own, *head) == [0, 0]
    assert verdicts(export, "--key", "other.pub") == [1, 1]
    assert verdicts(export, "--key", "absent.pub") == [1, 1]
    assert verdicts(export, "--key", "other.pub", *own) == [0, 0]
    assert verdicts("\ufeff" + "\r\n\r\n".join(lines), *own) == [0, 0]
    assert verdicts(export.replace("{", '{"principal":"eve",', 1), *own) == [1, 1]
    assert verdicts("\n".join(lines[:-1]), *own) == [0, 0]
    assert verdicts("\n".join(lines[:-1]), *own, *head) == [1, 1]

    def tampered(tamper):
        return "\n".join(map(json.dumps, rehashed(tamper([json.loads(line) for line in lines]))))

    assert verdicts(tampered(lambda chain: chain), *own) == [0, 0]
    for name, tamper in TAMPERINGS.items():
        assert verdicts(tampered(tamper), *own) == [1, 1], name
    assert verdicts(tampered(TAMPERINGS["all stripped"]), *own, *head) == [0, 0]
    assert verdicts(tampered(TAMPERINGS["stripped"]), *own, *head) == [1, 1]
