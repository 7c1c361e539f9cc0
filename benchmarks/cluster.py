"""A cluster of four nodes on loopback, on all cores."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import (
    Peer,
    against,
    in_turns,
    megabytes,
    random_vectors,
    seconds,
    show,
    webcam_frames,
)
from tests.support.cluster import PLENTY, running
from veilface import Gallery, UnavailableError
from veilface.cluster.membership.charter import PATIENCE_SECONDS

ALL_CORES = True
COUNT = 100_000
QUERIES = 10_000


def fill(gallery, frames, count):
    gallery.enroll_vectors([f"person {n}" for n in range(count)], random_vectors(count))
    for number, photos in enumerate(frames):
        gallery.enroll(str(number), photos[:1])


def verifying(gallery, frames):
    def timed(number, photo):
        start = time.perf_counter()
        assert gallery.verify(str(number), photo)
        return time.perf_counter() - start

    return lambda: [timed(number, photos[0]) for number, photos in enumerate(frames)]


def processor_seconds(cluster):
    """Of every server, at work or not, and of this process, which is the edge."""
    stats = [Path(f"/proc/{p.pid}/stat").read_text().split() for p in cluster.processes.values()]
    ticks = sum(int(stat[13]) + int(stat[14]) for stat in stats)
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time()


def node_megabytes(cluster):
    nodes = [process for name, process in cluster.processes.items() if name != "authority"]
    return [megabytes("VmRSS", node.pid) for node in nodes]


def until_served(gallery, probe):
    start = time.perf_counter()
    while True:
        with suppress(UnavailableError):
            assert gallery.identify_vector(probe).person == "person 0"
            return time.perf_counter() - start


def search(cluster, gallery):
    probes = random_vectors(50)

    def ours():
        start = processor_seconds(cluster)
        assert all(gallery.identify_vector(probe) for probe in probes)
        return [(processor_seconds(cluster) - start) / len(probes)]

    with Peer("tenseal", str(COUNT)) as both, Peer("tenseal-open-probe", str(COUNT)) as half:
        medians = in_turns({"ours": ours, "both": both, "half": half}, rounds=4)
    with Peer("mpyc", str(COUNT)) as mpyc:
        medians["mpyc"] = mpyc()[0]
    show("search of 100,000, processor time of all parties", f"{medians['ours'] * 1e3:.1f} ms")
    for name, what, target in [
        ("mpyc", "MPyC, three parties", 500),
        ("both", "TenSEAL CKKS", 20),
        ("half", "TenSEAL CKKS with the probe in the clear", None),
    ]:
        ratio = medians[name] / medians["ours"]
        verdict = against(ratio, at_least=target) if target else ""
        show(what, f"{medians[name]:.2f} s", f"{ratio:,.0f}x ours {verdict}")


def memory(cluster, gallery):
    probes, sizes = random_vectors(1000), []
    for number in range(QUERIES + 1000):
        assert gallery.verify_vector(f"person {number % 1000}", probes[number % 1000])
        if number % 100 == 0:
            gallery.identify_vector(probes[0])
        if number in (999, QUERIES + 999):
            sizes.append(node_megabytes(cluster))
    growth = max(after - before for before, after in zip(*sizes, strict=True))
    show(
        "most that a node grew over 10,000 queries",
        f"{growth:.1f} MB",
        f"from {max(sizes[0]):.0f} MB",
    )


def recovery(cluster):
    probe = random_vectors(1)[0]
    for how in ("killed", "stopped", "cut off"):
        waits = []
        for node in (1, 2, 3):
            cluster.wait_until_sound()
            time.sleep(1)  # Until the authority no longer warns of the node before.
            with Gallery.open(cluster.folder) as gallery:
                until_served(gallery, probe)
                with cluster.failing(f"node-{node}", how):
                    waits.append(until_served(gallery, probe))
        show(
            f"longest wait after a node is {how}",
            f"{max(waits):.2f} s",
            against(max(waits), at_most=2),
        )
    with Gallery.open(cluster.folder) as gallery:
        cluster.stop("authority")
        wait = seconds(cluster.start, "authority") + until_served(gallery, probe)
    show("the authority is killed and started again", f"{wait:.2f} s", against(wait, at_most=2))


def run(scratch):
    frames = webcam_frames(scratch, 1)
    with Gallery.create(scratch / "embedded") as embedded:
        limits = ("misses_per_minute", "misses_per_day", "answers_per_minute")
        policy = replace(embedded.policy(), **dict.fromkeys(limits, PLENTY))
        options = {
            "settings": replace(embedded.settings, policy=policy),
            "patience_seconds": PATIENCE_SECONDS,
        }
        fill(embedded, frames, COUNT)
        with running(scratch / "near", **options) as cluster, Gallery.open(cluster.folder) as near:
            taken = seconds(fill, near, frames, COUNT)
            show("enroll_vectors of 100,000", f"{COUNT / taken:,.0f} /s")
            cluster.wait_until_sound()
            medians = in_turns({g: verifying(g, frames) for g in (embedded, near)}, rounds=10)
            extra = (medians[near] - medians[embedded]) * 1e3
            show("verify, embedded", f"{medians[embedded] * 1e3:.1f} ms")
            show(
                "verify, through the cluster",
                f"{medians[near] * 1e3:.1f} ms",
                f"{extra:.1f} ms more {against(extra, at_most=25)}",
            )
            search(cluster, near)
            memory(cluster, near)
            with cluster.admin() as admin:
                show("refresh of 100,000", f"{seconds(admin.refresh):.2f} s")

    with running(scratch / "far", delay=0, **options) as cluster:
        with Gallery.open(cluster.folder) as far:
            fill(far, frames, 1000)
        recovery(cluster)
        for relay in cluster.relays.values():
            relay.delay = 0.01
        with Gallery.open(cluster.folder) as far:
            median = in_turns({far: verifying(far, frames)}, rounds=3)[far]
        show("verify with 10 ms each way on every link", f"{median * 1e3:.0f} ms")
