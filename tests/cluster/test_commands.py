"""`cluster up`, and the manual's page on setting a cluster up, word for word."""

import json
import os
import re
import shlex
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.command import COMMAND, veilface
from tests.support.data import ROOT, people
from tests.support.pictures import face
from tests.support.waiting import eventually
from veilface.cluster.local import free_addresses


@contextmanager
def started(*arguments, **options):
    """Yield the process and its first line."""
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], **pipes, **options) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().split()[2] != "Z"
    except FileNotFoundError:
        return False


def test_up_moves_a_gallery_in_and_keeps_it(folder, monkeypatch):
    monkeypatch.setenv("VEILFACE_GALLERY", str(folder))
    ada, bob = people()[:2]
    veilface("enroll", "Ada", *ada[:3])
    refused = veilface("cluster", "up")
    assert (refused.status, "--move" in refused.err) == (2, True)

    with started("cluster", "up", "--json", "--move") as (up, line):
        nodes = json.loads(line)["nodes"]
        assert [node["id"] for node in nodes] == [1, 2, 3, 4]
        assert all(re.fullmatch(r"127\.0\.0\.1:\d+", node["address"]) for node in nodes)
        assert veilface("cluster", "configure", "--patience", "5").status == 0
        assert "running already" in veilface("node", "--gallery", nodes[0]["folder"]).err
        assert "an edge's" in veilface("people", "--gallery", nodes[0]["folder"]).err
        os.kill(nodes[0]["pid"], signal.SIGKILL)
        assert veilface("enroll", "Bob", *bob[:3]).status == 0
        assert veilface("cluster", "refresh", "--json").records == [{"nodes": [2, 3, 4]}]
        status = veilface("cluster", "status", "--json")
        assert (status.status, status.records[0]["available"]) == (2, True)
        os.kill(nodes[1]["pid"], signal.SIGKILL)
        outcome = veilface("verify", "Ada", ada[5], "--json")
        assert (outcome.status, outcome.records[0]["reason"]) == (2, "unavailable")
        up.kill()
        eventually(lambda: not any(is_running(node["pid"]) for node in nodes))

    with started("cluster", "up") as (up, _):
        found = veilface("identify", ada[5], bob[5], "--json").records
        assert [record["person"] for record in found] == ["Ada", "Bob"]
        assert veilface("cluster", "repair").status == 0
        up.terminate()
        assert up.wait() == 0


def test_the_setup_page_works(tmp_path, monkeypatch):
    """Each machine is a folder with keys of its own, and each address one on loopback."""
    monkeypatch.setenv("VEILFACE_PASSPHRASE", "long enough")
    for number, name in enumerate(["ada-1.jpg", "ada-2.jpg", "door.jpg"]):
        face(0, number).save(tmp_path / name)
    page = (ROOT / "docs/cluster-setup.md").read_text()
    deployed = [
        (ROOT / "deploy" / name).read_text() for name in ("veilface@.service", "compose.yaml")
    ]
    addresses = free_addresses()

    def on(machine):
        home = tmp_path / machine
        return {"VEILFACE_GALLERY": str(home / "data"), "XDG_CONFIG_HOME": str(home / "keys")}

    def run(machine, command):
        command, _, target = command.partition(" > ")
        ran = veilface(*shlex.split(command), cwd=tmp_path, **on(machine))
        assert ran.status == 0, (command, ran.err)
        if target:
            (tmp_path / target).write_text(ran.out)
        return ran.out

    with ExitStack() as servers:
        for machine, command in re.findall(r"^(\w+)\$ veilface (.*)", page, re.MULTILINE):
            command = re.sub(r"\S+\.example\.org:\d+", lambda _: next(addresses), command)
            if not command.endswith("&"):
                printed = run(machine, command)
                continue
            role = command.split()[0]
            assert all(f" {command[:-2]}\n" in text.replace("%i", role) for text in deployed)
            arguments = command[:-2].replace("0.0.0.0", "127.0.0.1").split()
            _, line = servers.enter_context(started(*arguments, env=os.environ | on(machine)))
            assert "is listening at 127.0.0.1" in line
        assert printed == "door.jpg: accepted: Ada\n"

        run("new", "restore operator.backup")
        run("door", "cluster rotate --json > door.card")
        run("new", "cluster admit door.card")
        run("new", "cluster file > cluster.json")
        run("door", "cluster join cluster.json")
        assert "accepted" in run("door", "identify door.jpg --for lab")
        run("new", "cluster remove-edge front-door")
        revoked = veilface("identify", "door.jpg", "--for", "lab", cwd=tmp_path, **on("door"))
        assert (revoked.status, "key" in revoked.err) == (2, True)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("cluster status", "belongs to no cluster"),
        ("cluster card node --address a:1", "takes --id"),
        ("cluster card node --id 0 --address a:1", "1 to 15"),
        ("cluster card authority --address nowhere", "HOST:PORT"),
        ("cluster card authority --address a:1 --database mysql://u:secret@a/b", "postgresql://"),
        (
            "cluster card authority --address a:1 --database postgresql://u:secret@127.0.0.1:9/b",
            "cannot use",
        ),
        ("cluster up --method arbbpnn", "only embedded"),
        (f"cluster create {ROOT / 'README.md'}", "not a card"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(folder, command, words):
    ran = veilface(*shlex.split(command), "--gallery", folder)
    assert (ran.status, ran.out) == (2, "")
    assert words in ran.err
    assert "secret" not in ran.err
    assert not list(folder.rglob("stores"))
