"""Short trainings. They show that each part works, not how good a long one is."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.command import veilface
from tests.support.data import people, put
from veilface import Gallery, InvalidInputError, ModelError
from veilface.evaluation import FaceSet
from veilface.experiments.edge_paper.training.recipe import Recipe, Trained
from veilface.experiments.edge_paper.watching import Watcher
from veilface.recognizers.loading import load_recognizer

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="it needs the extra `train`")
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from veilface.cli.app import main; main()"


def without_torch(*arguments):
    command = [sys.executable, "-c", WITHOUT_TORCH, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def few(count=7, photos=3):
    return FaceSet.of({str(n): own[:photos] for n, own in enumerate(people()[:count])})


@pytest.fixture
def train():
    torch = pytest.importorskip("torch")
    from veilface.experiments.edge_paper.training.trainer import train

    torch.set_num_threads(1)
    return train


@needs_torch
def test_a_trained_model_enrols_and_identifies_without_pytorch(tmp_path, folder):
    for number, photos in enumerate(people()[1:]):
        put(tmp_path / "photos" / str(number), photos[:5])
    (tmp_path / "photos" / "1" / "broken.jpg").write_bytes(b"no picture")
    model, options = (
        tmp_path / "model",
        ["--steps", "30", "--distill", "--false-match-rate", "0.01", "--json"],
    )
    ran = veilface("train", tmp_path / "photos", "--out", model, *options, OMP_NUM_THREADS=1)
    [found] = ran.records
    assert "skipped 1/broken.jpg" in ran.err
    assert "step 30 of 30" in ran.err
    assert (found["people"], found["held_out_people"]) == (8, 4)
    assert found["history"][-1]["loss"] < found["history"][0]["loss"] * 0.8
    assert found["history"][-1]["accuracy"] > found["history"][0]["accuracy"]
    assert (model / "training.html").read_text().count("<figure>") == 3

    assert without_torch("init", "--models", model, "--gallery", folder).returncode == 0
    with Gallery.open(folder) as gallery:
        assert gallery.policy().verify == found["policy"]["verify"]
        gallery.enroll("Ada", people()[0][:1])
    ada, others = people()[0][0], [own[9] for own in people()[1:]]
    identified = without_torch("identify", ada, *others, "--gallery", folder, "--json")
    names = [json.loads(line)["person"] for line in identified.stdout.splitlines()]
    assert names == ["Ada", *[None] * len(others)]


def test_training_without_pytorch_says_what_to_install(tmp_path):
    done = without_torch("train", tmp_path, "--out", tmp_path / "model")
    assert (done.returncode, "[train]" in done.stderr) == (2, True)


def test_a_resumed_run_ends_as_an_unbroken_one(train, tmp_path):
    def interrupt(line):
        if line.startswith("step 10"):
            raise KeyboardInterrupt

    recipe, broken = Recipe(12, distill=True), tmp_path / "broken"
    whole = train(few(), tmp_path / "whole", recipe)
    with pytest.raises(KeyboardInterrupt):
        train(few(), broken, recipe, watcher=Watcher(note=interrupt))
    assert [path.name for path in broken.iterdir()] == ["checkpoint.npz"]

    with pytest.raises(InvalidInputError, match="--resume"):
        train(few(), broken, recipe)
    with pytest.raises(InvalidInputError, match="--steps 12 --seed 0 --distill"):
        train(few(), broken, Recipe(12), resume=True)
    with pytest.raises(InvalidInputError, match="other photos"):
        train(few(8), broken, recipe, resume=True)

    lines = []
    resumed = train(few(), broken, recipe, resume=True, watcher=Watcher(note=lines.append))
    assert [line[:7] for line in lines] == ["step 12"]
    assert (resumed.history, resumed.policy) == (whole.history, whole.policy)
    assert (broken / "model.onnx").read_bytes() == (tmp_path / "whole" / "model.onnx").read_bytes()
    assert Trained.load(broken) == resumed


def test_a_resumed_run_never_holds_out_other_people(train, tmp_path):
    for number, photos in enumerate(people()[:8]):
        put(tmp_path / "photos" / str(number), photos[:1])
    faces = FaceSet.read(tmp_path / "photos")
    trained = train(faces, tmp_path / "model", Recipe(3, "ann"))
    assert (trained.false_reject, trained.history[0].held_out) == (None, None)  # One photo each.
    faces.photos[2].write_bytes(b"spoilt")
    with pytest.raises(InvalidInputError, match="have changed"):
        train(faces, tmp_path / "model", Recipe(3, "ann"), resume=True)


def test_bad_input_is_refused_before_any_training(train, tmp_path):
    out, recipe = tmp_path / "model", Recipe(1)
    with pytest.raises(InvalidInputError, match="6 people"):
        train(few(5), out, recipe)
    with pytest.raises(InvalidInputError, match="fraction"):
        train(few(), out, recipe, false_match_rate=5)
    with pytest.raises(InvalidInputError, match="no checkpoint"):
        train(few(), out, recipe, resume=True)
    with pytest.raises(InvalidInputError, match="ann, dnn, cnn"):
        Recipe(1, "vit")
    np.savez(out / "checkpoint.npz", run=np.array([{}], object))  # It would need unpickling.
    for _ in range(2):
        with pytest.raises(ModelError, match="cannot read"):
            train(few(), out, recipe, resume=True)
        (out / "checkpoint.npz").write_bytes(b"cut short")


def test_thresholds_come_from_people_who_were_not_trained_on(train, tmp_path):
    from veilface.evaluation.features import describe
    from veilface.experiments.edge_paper.training.examples import find_examples

    faces, finder = few(10, 4), load_recognizer().finder
    found = find_examples(faces, finder, 0, lambda *_: None)
    held = {finder.find(photo).crop.tobytes() for photo in found.held_out_photos.photos}
    assert (len(held), len(found.training.crops)) == (16, 24)
    assert not held & {crop.tobytes() for crop in found.training.crops}

    policy = train(faces, tmp_path, Recipe(10, "ann")).policy
    unseen = FaceSet.of({str(n): own for n, own in enumerate(people()[10:])})
    described = describe(unseen, load_recognizer(models=tmp_path))
    strangers = (described.as_probe @ described.as_enrolled.T)[
        unseen.people[:, None] != unseen.people
    ]
    assert strangers.max() < policy.verify <= policy.identify


@pytest.mark.parametrize("name", ["cnn", "ann", "dnn"])
def test_the_exported_graph_computes_what_was_trained(name):
    torch = pytest.importorskip("torch")
    from veilface.experiments.edge_paper.training import augmenting, examples, exporting, networks
    from veilface.vision.models.catalogue import load_detector

    torch.manual_seed(0)
    network = networks.BUILDERS[name]().eval()
    graph, recognizer = exporting.exported(network, name, load_detector()[1])
    crop = recognizer.finder.find(people()[0][0]).crop * np.array([1, 0.8, 0.5])
    crop = cv2.GaussianBlur(crop, (0, 0), 5).astype(np.uint8)  # Training resamples it once more.

    class Unchanged:
        def normal(self, mean, _, shape):
            return np.full(shape, mean, float)

        def choice(self, _, shape):
            return np.ones(shape)

        random = staticmethod(np.ones)

    with torch.no_grad():
        both = np.array([examples.halved(crop), examples.halved(crop)[:, ::-1]])
        feature = network(augmenting.augmented(both, Unchanged())).sum(dim=0)
    assert feature.shape == (160,)
    assert recognizer.embed_crop(crop) @ (feature / feature.norm()).numpy() > 0.9995
    assert b"veilface/" not in graph  # No local path.


def test_the_last_map_shrinks_nuisances_and_parts_odd_faces(monkeypatch):
    torch = pytest.importorskip("torch")
    from veilface.experiments.edge_paper.training import finishing

    random, owners = np.random.default_rng(0), np.repeat(np.arange(100), 4)
    features = random.normal(size=(100, 160))[owners] + random.normal(0, 0.3, (400, 160))
    features[:, :3] += random.normal(0, 8, (400, 3))  # As light or pose would.
    features[:40:4] += 100 * random.normal(size=160)  # Ten people's odd photos, all alike.
    features = torch.tensor(features).float()
    monkeypatch.setattr(finishing, "augmented", lambda rows, _: rows)

    def cosines(people):
        network = finishing.whitened(torch.nn.Identity(), features, people, 128, 0)
        vectors = torch.nn.functional.normalize(network(features)).detach().numpy()
        return vectors @ vectors.T

    alone, grouped = cosines(np.arange(400)), cosines(owners)
    assert alone[2::4, 3::4].diagonal().mean() < 0.6 < 0.8 < grouped[2::4, 3::4].diagonal().mean()
    assert grouped[owners[:, None] != owners].max() < 0.5


def test_the_reproduction_runs_from_photos_to_its_page(train, tmp_path):
    from veilface.experiments.edge_paper.report import tables, write_report
    from veilface.experiments.edge_paper.reproduction import reproduce

    lfw, lines = tmp_path / "data" / "lfw", ["3 2"]
    for number, photos in enumerate(people()[:6]):
        (lfw / f"p{number}").mkdir(parents=True)
        for at, photo in enumerate(photos[:2], 1):
            shutil.copy(photo, lfw / f"p{number}" / f"p{number}_{at:04}.pgm")
    for a, b in ("01", "23", "45"):
        lines += [f"p{a} 1 2", f"p{b} 1 2", f"p{a} 1 p{b} 1", f"p{a} 2 p{b} 2"]
    (lfw / "pairs.txt").write_text("\n".join(lines))
    for number in range(54):  # Enough names for a ninth of them to be trained on.
        (own := tmp_path / "data" / "cfp-crops" / str(number)).mkdir(parents=True)
        Image.open(people()[6 + number % 7][number // 7]).save(own / "1.png")

    found = reproduce(tmp_path / "data", tmp_path / "kept", 30, 20)
    titles = ["ANN, softmax", "DNN, softmax", "CNN, softmax", "CNN, distilled", "SFace"]
    assert [network.title for network in found.networks] == titles
    assert (found.pairs, found.networks[-1].auc.value) == (8, 1)
    assert [s.trained.people + s.trained.held_out_people for s in found.learning_curve] == [
        6,
        19,
        56,
    ]
    assert (found.twin.pairs, found.twin.accepted, found.twin.same_score) == (12, 6, 12)
    assert {m: c.template_bytes for m, c in found.costs.items()} == {
        "plaintext": 512,
        "secure-knn": 1032,
        "shared": 256,
    }
    assert all(len(row) == len(table.header) for table in tables(found) for row in table.rows)
    write_report(tmp_path / "edge.html", found)
    assert "92.46% at 0.51" in (tmp_path / "edge.html").read_text()
