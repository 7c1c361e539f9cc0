import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import heading, isolate

BENCHMARKS = [
    "photo",
    "search",
    "enrolment",
    "startup",
    "cluster",
    "sizes",
    "service",
    "watch",
    "cipher",
    "arbbpnn",
    "edge_paper",
    "everything",
    "bulk",
]

if unknown := set(sys.argv[1:]).difference(BENCHMARKS):
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
cores = os.sched_getaffinity(0)
for name in sys.argv[1:] or BENCHMARKS:
    benchmark = import_module(f"benchmarks.{name}")
    # One core, for every child too, unless the benchmark is about several processes.
    os.sched_setaffinity(0, cores if getattr(benchmark, "ALL_CORES", False) else {max(cores)})
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        heading(benchmark.__doc__)
        benchmark.run(Path(scratch))
