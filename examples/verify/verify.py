"""Verify an export of assent's receipts, with no assent. `docs/receipts.md` gives the format.

    python verify.py receipts.jsonl --key receipts.pub.pem [--checkpoint head.json]

It needs the package `cryptography`.
"""

import argparse
import base64
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key


class Number(str):
    """A number, digit for digit as it was written."""


def unique(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a key twice, one reader would see the signed value and another the forged one."""
    if len(dict(members)) != len(members):
        raise ValueError("it has a key twice")
    return dict(members)


def canonical(value: Any) -> str:
    if isinstance(value, Number):
        return value
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, dict):
        keys = sorted(value, key=str.encode)
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    return json.dumps(value, ensure_ascii=False)


def hash_of(receipt: dict[str, Any]) -> str:
    hashed = {key: value for key, value in receipt.items() if key not in ("hash", "signature")}
    return "sha256:" + hashlib.sha256(canonical(hashed).encode()).hexdigest()


def has_signed(key: Ed25519PublicKey, receipt: dict[str, Any]) -> bool:
    try:
        key.verify(base64.b64decode(receipt["signature"], validate=True), receipt["hash"].encode())
    except InvalidSignature:
        return False
    return True


def verify(export: Path, keys: list[Ed25519PublicKey], checkpoints: list[tuple[int, str]]) -> str:
    unmet = set(checkpoints)
    may_be_unsigned_until = max((seq for seq, _ in checkpoints), default=0)
    first = last = None
    with export.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                receipt = json.loads(
                    line, parse_int=Number, parse_float=Number, object_pairs_hook=unique
                )
                seq = int(receipt["seq"])
                before = (seq - 1, receipt["prev_hash"])
                if last not in (None, before):
                    raise ValueError("it does not follow the receipt before it")
                if hash_of(receipt) != receipt["hash"]:
                    raise ValueError("its hash does not match its content")
                if receipt.get("signature") is not None:
                    if not any(has_signed(key, receipt) for key in keys):
                        raise ValueError("it is not signed by a given key")
                    may_be_unsigned_until = 0
                elif seq > may_be_unsigned_until:
                    raise ValueError("it is not signed")
            except (KeyError, TypeError, ValueError) as fault:
                sys.exit(f"line {number}: {fault}")
            first = first or seq
            last = (seq, receipt["hash"])
            unmet -= {before, last}
    if last is None:
        sys.exit("there are no receipts")
    if unmet:
        sys.exit(f"the chain does not agree with the checkpoint at receipt {min(unmet)[0]}")
    return f"The chain is intact, from receipt {first} to {last[0]}."


def read_key(name: str) -> Ed25519PublicKey:
    key = load_pem_public_key(Path(name).read_bytes())
    if not isinstance(key, Ed25519PublicKey):
        sys.exit(f"{name} is not an Ed25519 key")
    return key


def read_checkpoint(name: str) -> tuple[int, str]:
    checkpoint = json.loads(Path(name).read_bytes())
    return checkpoint["seq"], checkpoint["hash"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Verify an export of assent's receipts.")
    parser.add_argument("export", type=Path)
    parser.add_argument("--key", type=read_key, action="append", required=True)
    parser.add_argument("--checkpoint", type=read_checkpoint, action="append", default=[])
    try:
        arguments = parser.parse_args()
        print(verify(arguments.export, arguments.key, arguments.checkpoint))
    except (OSError, UnicodeError) as fault:
        sys.exit(f"cannot read a file: {fault}")
