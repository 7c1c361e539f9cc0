"""What a cluster of three nodes on loopback costs as it grows. MOST=10000000 takes it further."""

import os
import statistics

from benchmarks.cluster import until_served
from benchmarks.harness import megabytes, random_vectors, seconds
from tests.support.cluster import running
from veilface import Gallery
from veilface.cluster.membership.charter import PATIENCE_SECONDS

ALL_CORES = True
SIZES = (100, 10_000, 100_000, 1_000_000, 10_000_000)
BATCH = 100_000
COLUMNS = (
    "people",
    "enrolled /s",
    "verify",
    "identify",
    "first search",
    "refresh",
    "node's memory",
    "node's disk",
    "authority's memory",
    "authority's disk",
)


def grow(gallery, count, size):
    for start in range(count, size, BATCH):
        names = [f"person {n}" for n in range(start, min(start + BATCH, size))]
        gallery.enroll_vectors(names, random_vectors(len(names), seed=start))


def milliseconds(attempt):
    def accepted():
        assert attempt().person == "person 0"

    return f"{statistics.median(seconds(accepted) for _ in range(21)) * 1e3:.1f} ms"


def footprint(cluster, server):
    """Peak memory since it started, and its files."""
    files = (cluster.folder_of(server) / "stores").iterdir()
    disk = sum(file.stat().st_size for file in files) / 1e6
    return f"{megabytes('VmHWM', cluster.processes[server].pid):,.0f} MB", f"{disk:,.1f} MB"


def costs(cluster, count, size):
    """The servers are started again, so that memory is that of serving and not of enrolling."""
    probe = random_vectors(1)[0]
    with Gallery.open(cluster.folder) as gallery:
        rate = (size - count) / seconds(grow, gallery, count, size)
    cluster.stop()
    cluster.start(*cluster.servers())
    with Gallery.open(cluster.folder) as gallery:
        first = until_served(gallery, probe)
        verify = milliseconds(lambda: gallery.verify_vector("person 0", probe))
        identify = milliseconds(lambda: gallery.identify_vector(probe))
    sizes = [*footprint(cluster, "node-1"), *footprint(cluster, "authority")]
    with cluster.admin() as admin:
        refresh = seconds(admin.refresh)
    return (
        f"{size:,}",
        f"{rate:,.0f}",
        verify,
        identify,
        f"{first:.2f} s",
        f"{refresh:.2f} s",
        *sizes,
    )


def line(cells):
    print(*(f"{c:>{max(len(h), 10) + 1}}" for c, h in zip(cells, COLUMNS, strict=True)), flush=True)


def run(scratch):
    sizes = [size for size in SIZES if size <= int(os.environ.get("MOST", 1_000_000))]
    line(COLUMNS)
    with running(scratch / "cluster", nodes=3, patience_seconds=PATIENCE_SECONDS) as cluster:
        for count, size in zip([0, *sizes], sizes, strict=False):
            line(costs(cluster, count, size))
