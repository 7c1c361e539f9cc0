"""The edge paper: secure-knn against plaintext with 10,000 enrolled, and its CNN against SFace."""

from importlib.util import find_spec

from benchmarks.harness import against, in_turns, show, webcam_frames
from veilface.experiments.edge_paper.costs import MATCHING, PLAIN, WHOLE, costs, embedding_seconds
from veilface.recognizers.cnn import CnnRecognizer
from veilface.vision.models.catalogue import load_models


def pipelines(scratch):
    photos = [photo for own in webcam_frames(scratch) for photo in own]
    found = costs(photos * 5, 10_000)
    for method, cost in found.items():
        ratio = cost.seconds[WHOLE] / found[PLAIN].seconds[WHOLE]
        verdict = against(ratio, at_most=1.3) if method == "secure-knn" else ""
        show(f"{method}, {WHOLE}", f"{cost.seconds[WHOLE] * 1e3:.1f} ms", f"{ratio:.2f}x {verdict}")
        show(f"  of which {MATCHING}", f"{cost.seconds[MATCHING] * 1e3:.1f} ms")


def embedders():
    """The network is exported as a distilled one is. Its weights do not matter to the time."""
    from torch import nn

    from veilface.experiments.edge_paper.training.exporting import exported
    from veilface.experiments.edge_paper.training.networks import FEATURES, Cnn

    default = load_models()
    network = nn.Sequential(Cnn(), nn.Linear(FEATURES, FEATURES, bias=False))
    ours, sface = exported(network, "CNN", default.detector)[1], CnnRecognizer(default)
    medians = in_turns(
        {"CNN": lambda: [embedding_seconds(ours)], "SFace": lambda: [embedding_seconds(sface)]},
        rounds=5,
    )
    ratio = medians["SFace"] / medians["CNN"]
    show("SFace, crop to vector", f"{medians['SFace'] * 1e3:.2f} ms")
    verdict = f"{ratio:.1f}x as fast {against(ratio, at_least=10)}"
    show("the exported CNN", f"{medians['CNN'] * 1e3:.2f} ms", verdict)


def run(scratch):
    pipelines(scratch)
    if find_spec("torch"):
        embedders()
    else:
        show("the exported CNN", "skipped", "it needs the extra `train`")
