"""The page for `cipher analyze`."""

from collections.abc import Iterable
from dataclasses import replace

from matplotlib.figure import Figure

from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.evaluation import page
from veilface.experiments.cipher_lda.analysis import Analysis, near_ciphers
from veilface.experiments.cipher_lda.measures import histogram
from veilface.recognizers.cipher_lda.cipher import CAUTION, Cipher, Image, combined_lattice, gray

_LONGEST_SIDE = 512


def write_analysis(path: StrPath, image: Image, key: Key, found: Analysis) -> None:
    cipher, size = Cipher(key, found.profile), image.shape[:2]
    encrypted = cipher.encrypt(image)
    # A lattice is as good as the key, so the page shows those of a new key with the same settings.
    example = replace(key, secret=Key().secret)
    first = Cipher(example).first_lattice(*size)
    lattices = [("First lattice", 255 * first)]
    if found.profile == "paper":
        lattices.append(("Combined lattice R", 255 * combined_lattice(first, example)))
    stages = [
        ("Image", image),
        ("Gray code", gray(image)),
        ("Encrypted", encrypted),
        ("Decrypted", cipher.decrypt(encrypted)),
    ]
    near = ((label, other.decrypt(encrypted)) for label, other in near_ciphers(cipher, *size))
    parts = [
        page.paragraph(f"{CAUTION} This page shows the image itself."),
        page.table(f"Profile: {found.profile}", ("Measure", "Value"), found.rows()),
        page.figure(_pictures(stages), "The stages."),
        page.figure(_pictures(near), "Decrypted with keys that are nearly right, or not at all."),
        page.figure(_histograms(stages[:3]), "Histograms."),
        page.figure(_pictures(lattices), "Lattices of another key with the same settings."),
    ]
    page.write_page(path, "Image cipher analysis", parts)


def _pictures(titled: Iterable[tuple[str, Image]]) -> Figure:
    small = []
    for title, image in titled:
        step = -(-max(image.shape[:2]) // _LONGEST_SIDE)
        channels = image.reshape(*image.shape[:2], -1)[::step, ::step]
        small.append((title, channels[..., : 3 if channels.shape[2] > 2 else 1].copy()))
    rows = -(-len(small) // 2)
    plot = Figure(figsize=(5.4, 2.9 * rows), layout="constrained")
    for number, (title, image) in enumerate(small, 1):
        axes = plot.add_subplot(rows, 2, number)
        axes.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="none")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return plot


def _histograms(titled: list[tuple[str, Image]]) -> Figure:
    plot = Figure(figsize=(5.4, 4.5), layout="constrained")
    for axes, (title, image) in zip(plot.subplots(len(titled), sharex=True), titled, strict=True):
        axes.stairs(histogram(image), fill=True)
        axes.set_title(title, fontsize=10, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    return plot
