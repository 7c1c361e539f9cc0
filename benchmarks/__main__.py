import os
import sys
import tempfile
from pathlib import Path

from benchmarks import arbbpnn, cipher, enrolment, photo, search, startup
from benchmarks.harness import heading, isolate

BENCHMARKS = {
    "photo": photo,
    "search": search,
    "enrolment": enrolment,
    "startup": startup,
    "cipher": cipher,
    "arbbpnn": arbbpnn,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # One core, for every child too.
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        heading(BENCHMARKS[name].__doc__)
        BENCHMARKS[name].run(Path(scratch))
