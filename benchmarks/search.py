"""A search of 1,000,000 templates."""

import time
from collections import Counter

from benchmarks.harness import (
    Peer,
    against,
    crowded_gallery,
    in_a_new_process,
    in_turns,
    megabytes,
    random_vectors,
    seconds,
    show,
)
from veilface import Gallery
from veilface.node.node import Node

COUNT = 1_000_000
SHARES_MB = COUNT * 256 / 1e6


def metered(match, spent):
    """Wrap `Node.match`, so that all the processor time of each node's own steps is added up."""

    def steps(node, *arguments):
        start, reply = time.process_time(), None
        protocol = match(node, *arguments)
        while True:
            try:
                step = protocol.send(reply)
            except StopIteration as finished:
                return finished.value
            finally:
                spent[node.id] += time.process_time() - start
            reply = yield step
            start = time.process_time()

    return steps


def memory_per_node(path):
    """In a new process: the peak over a few searches, less the size before, shared by three."""
    with Gallery.open(path) as gallery:
        before = megabytes("VmRSS")
        loading = seconds(gallery.identify_vector, random_vectors(1)[0])
        for probe in random_vectors(5):
            gallery.identify_vector(probe)
        return (megabytes("VmHWM") - before) / 3, loading


def run(scratch):
    crowded_gallery(scratch / "gallery", COUNT).close()
    memory, loading = in_a_new_process(memory_per_node, scratch / "gallery")

    spent, original = Counter(), Node.match

    def slowest_node(number, probe):
        spent.clear()
        assert gallery.identify_vector(probe).person == f"person {number}"
        return max(spent.values())

    probes = random_vectors(5)
    with Gallery.open(scratch / "gallery") as gallery, Peer("faiss", str(COUNT)) as faiss:
        Node.match = metered(original, spent)
        try:
            contestants = {
                "faiss": faiss,
                "node": lambda: [slowest_node(*probe) for probe in enumerate(probes)],
                "whole": lambda: [seconds(gallery.identify_vector, probe) for probe in probes],
            }
            medians = in_turns(contestants, rounds=8)
        finally:
            Node.match = original

    ratio = medians["faiss"] / medians["node"]
    show("processor time of the slowest node", f"{medians['node'] * 1e3:.1f} ms")
    verdict = f"{ratio:.2f}x ours {against(ratio, at_least=1.5)}"
    show("faiss IndexFlatIP, plaintext", f"{medians['faiss'] * 1e3:.1f} ms", verdict)
    show("all three nodes in turn, and the authority", f"{medians['whole'] * 1e3:.1f} ms")
    show("the first search, which loads all three", f"{loading:.2f} s")
    ratio = memory / SHARES_MB
    verdict = f"{ratio:.2f}x its shares {against(ratio, at_most=1.5)}"
    show("memory of one node", f"{memory:.0f} MB", verdict)
