"""Whole protected identifications over HTTP, with 10,000 enrolled. DeepFace stops at the vector."""

import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import httpx2

from benchmarks.harness import (
    PEER_PYTHON,
    ROOT,
    against,
    crowded_gallery,
    in_turns,
    megabytes,
    seconds,
    show,
    webcam_frames,
)
from benchmarks.photo import models_for_peers
from tests.support.serving import admin_of, new_key, running, served
from veilface.core.cores import cores

ALL_CORES = True
CLIENTS = 8
BATCH = 120
SOAK = 10_000


class Load:
    """Posts forms that were encoded beforehand, so that the client takes little of the cores."""

    def __init__(self, port, path, photos, field, headers=None, **fields):
        self._port, self._path = port, path
        forms = (
            httpx2.Request("POST", path, headers=headers, data=fields, files={field: photo})
            for photo in photos
        )
        self._forms = [(form.read(), dict(form.headers)) for form in forms]

    def answers(self, count, clients):
        forms = list(islice(cycle(self._forms), count))
        with ThreadPoolExecutor(clients) as pool:
            shares = pool.map(self._post_all, (forms[n::clients] for n in range(clients)))
            answers = [None] * count
            for n, share in enumerate(shares):
                answers[n::clients] = share
        return answers

    def latencies(self):
        with self._connect() as connection:
            return [seconds(self._post, connection, form) for form in self._forms]

    def _post_all(self, forms):
        with self._connect() as connection:
            return [self._post(connection, form) for form in forms]

    def _connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=60))

    def _post(self, connection, form):
        connection.request("POST", self._path, *form)
        reply = connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{self._path} answered {reply.status}: {body[:300]}")
        return body


@contextmanager
def veilface_server(folder, probes, workers):
    with served(folder, "--workers", str(workers)) as server, admin_of(server) as admin:
        key, port = new_key(admin, "authenticate"), admin.base_url.port
        admin.delete(f"/v1/keys/{admin.get('/v1/key').json()['id']}")  # So that a link comes again.
        yield server, Load(port, "/v1/identify", probes, "photo", key)


@contextmanager
def deepface_server(models, probes):
    """Its own Flask application under gunicorn, with a worker of one thread for each core."""
    with socket.create_server(("127.0.0.1", 0)) as bound:
        command = [PEER_PYTHON, "-m", "gunicorn", f"--workers={cores()}", "--log-level=error"]
        command += [f"--bind=fd://{bound.fileno()}", f"peers:deepface_app({str(models)!r})"]
        with running(command, cwd=ROOT / "benchmarks", pass_fds=[bound.fileno()]):
            port = bound.getsockname()[1]
            bound.close()  # So that a server that dies refuses, and is not waited for.
            options = {"model_name": "SFace", "detector_backend": "yunet"}
            yield Load(port, "/represent", probes, "img", **options)


def run(scratch):
    people, folder = webcam_frames(scratch), scratch / "gallery"
    probes = [photo.read_bytes() for photos in people for photo in photos[1:]]
    with ExitStack() as stack:
        gallery = stack.enter_context(crowded_gallery(folder, 10_000 - len(people)))
        for number, photos in enumerate(people):
            gallery.enroll(f"face {number}", photos[0])
        gallery.set_policy(replace(gallery.policy(), misses_per_minute=10**6, misses_per_day=10**6))
        server, single = stack.enter_context(veilface_server(folder, probes, 1))
        _, ours = stack.enter_context(veilface_server(folder, probes, cores()))
        theirs = stack.enter_context(deepface_server(models_for_peers(scratch), probes))

        def batch(load, count):
            return [seconds(load.answers, count, CLIENTS) / count]

        loads = {"single": (single, BATCH), "ours": (ours, BATCH), "theirs": (theirs, BATCH // 4)}
        each = in_turns({name: partial(batch, *load) for name, load in loads.items()}, rounds=5)
        ratio = each["theirs"] / each["ours"]
        show(f"veilface identify, {cores()} workers", f"{1 / each['ours']:.0f} /s")
        show("veilface identify, 1 worker", f"{1 / each['single']:.0f} /s")
        verdict = f"ours is {ratio:.2f}x {against(ratio, at_least=4)}"
        show(f"DeepFace represent, {cores()} workers", f"{1 / each['theirs']:.0f} /s", verdict)

        def library():
            return [seconds(gallery.identify, probe) for probe in probes]

        latency = in_turns({"library": library, "http": single.latencies}, rounds=10)
        added = (latency["http"] - latency["library"]) * 1e3
        note = f"to {latency['library'] * 1e3:.1f} ms {against(added, at_most=5)}"
        show("added to the library's latency", f"{added:.1f} ms", note)

        before = megabytes("VmRSS", server.pid)
        parallel = single.answers(SOAK, CLIENTS)
        growth = megabytes("VmRSS", server.pid) - before
        note = f"from {before:.0f} MB {against(growth, at_most=10)}"
        show(f"memory over {SOAK:,} requests", f"{growth:+.1f} MB", note)
        serial = single.answers(len(probes), 1)
        equal = sum(one == other for one, other in zip(parallel, cycle(serial)))
        named = sum(json.loads(answer)["accepted"] for answer in serial)
        note = f"of {SOAK:,}; {named} of the {len(probes)} photos are accepted"
        show("parallel answers equal to serial ones", f"{equal:,}", note)
