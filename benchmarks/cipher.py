"""The image cipher, with its key prepared."""

import numpy as np
from PIL import Image

from benchmarks.harness import Peer, against, in_a_new_process, in_turns, megabytes, seconds, show
from veilface import Cipher, Key
from veilface.bulk.enciphering import convert
from veilface.recognizers.cipher_lda.automaton import evolve

SIDE, STEPS = 128, 15


def peak_memory(photo, profile):
    """In a new process, from file to file. The interpreter counts too."""
    output = photo.with_name(f"{profile}.png")
    taken = seconds(list, convert(photo, output, Cipher(Key(), profile), decrypt=False))
    return megabytes("VmHWM"), taken


def run(scratch):
    random = np.random.default_rng(0)
    image, order = random.integers(0, 256, (512, 512), np.uint8), random.permutation(512 * 512)
    works = {profile: Cipher(Key(), profile).encrypt for profile in ("hardened", "paper")}
    works["gather"] = lambda pixels: pixels.ravel()[order]
    contestants = {
        n: lambda w=work: [seconds(w, image) for _ in range(20)] for n, work in works.items()
    }
    medians = in_turns(contestants, rounds=10)
    show("a bare NumPy gather of 512x512", f"{medians['gather'] * 1e3:.2f} ms")
    for profile in ("hardened", "paper"):
        ratio = medians[profile] / medians["gather"]
        verdict = f"{ratio:.2f}x that {against(ratio, at_most=2)}"
        show(f"encrypting it, {profile}", f"{medians[profile] * 1e3:.2f} ms", verdict)

    key = Key()
    lattice = Cipher(key).first_lattice(SIDE, SIDE)
    np.save(scratch / "lattices.npy", [lattice, evolve(lattice, key, STEPS)])
    with Peer("cellpylib", scratch / "lattices.npy", str(STEPS)) as peer:
        contestants = {"peer": peer, "ours": lambda: [seconds(evolve, lattice, key, STEPS)]}
        medians = in_turns(contestants, rounds=3)
    ratio = medians["peer"] / medians["ours"]
    show(f"{STEPS} steps of Life at {SIDE}x{SIDE}", f"{medians['ours'] * 1e3:.2f} ms")
    verdict = f"{ratio:,.0f}x ours {against(ratio, at_least=100)}"
    show("CellPyLib, memoising", f"{medians['peer'] * 1e3:.0f} ms", verdict)

    Image.fromarray(np.dstack([image] * 3)).resize((4000, 3000)).save(scratch / "large.jpg")
    for profile in ("hardened", "paper"):
        peak, taken = in_a_new_process(peak_memory, scratch / "large.jpg", profile)
        verdict = f"in {taken:.1f} s {against(peak, at_most=600)}"
        show(f"a 12-megapixel colour photo, {profile}", f"{peak:.0f} MB", verdict)
