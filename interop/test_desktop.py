"""Desktop notifications, through `notify-send` to dunst, on a D-Bus session of the test's own."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from rig.process import Process

TOOL = r"--help <a href='x'>&\074b\076"
IN_RUNTIME_FOLDER = (
    f'mount -t tmpfs none /run && mkdir /run/user && ln -s "$0" /run/user/{os.getuid()}'
)


@pytest.fixture
def dunst(tmp_path: Path) -> Iterator[Process]:
    """Prints each notification that comes over the socket `bus` in `tmp_path`."""
    address = f"unix:path={tmp_path}/bus"
    with (
        Process(["dbus-daemon", "--session", "--print-address", f"--address={address}"]) as bus,
        Process(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]) as screen,
    ):
        bus.expect("guid=")
        session = {
            "DBUS_SESSION_BUS_ADDRESS": address,
            "DISPLAY": ":" + screen.expect(r"(?m)^(\d+)$")[1],
            "HOME": str(tmp_path),
        }
        with (
            Process(["stdbuf", "-oL", "dunst", "-print"], session) as service,
            Process(
                ["gdbus", "monitor", "-e", "-d", "org.freedesktop.Notifications"], session
            ) as names,
        ):
            names.expect("is owned by")
            yield service


@pytest.mark.parametrize("found_by", ["address", "variable", "user"])
def test_run_shows_a_servers_words_as_text_however_the_desktop_is_found(
    assent, dunst, tmp_path, found_by
):
    if found_by == "address":
        assent.variables = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus"}
    elif found_by == "variable":
        assent.variables = {"XDG_RUNTIME_DIR": str(tmp_path)}
    else:
        own_mounts = ["unshare", "--map-current-user", "--keep-caps", "--mount"]
        assent.launcher = [
            *own_mounts,
            "sh",
            "-c",
            f'{IN_RUNTIME_FOLDER} && exec "$@"',
            str(tmp_path),
        ]
    assent.configure(approvals={"notify": None})
    command = assent.command("run", "--name", "docs", "--review-tools", "*")
    with Process([*command, "--", "cat"]) as run:
        call = {"name": TOOL, "arguments": {"password": "hunter2"}}
        run.type(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}))
        body = dunst.expect(r"(?s)summary: 'assent: an approval waits'\s+body: '(.*?)'\s+icon:")[1]

    assert body.startswith('docs is about to run the tool "--help &lt;a href=')
    assert r"&gt;&amp;\\074b\\076" in body
    assert not re.search("[<>]|hunter2", body)
