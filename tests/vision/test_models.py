import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command import veilface
from tests.support.data import people
from tests.support.models import MODELS
from veilface import Gallery, ModelError
from veilface.vision.models import runtime
from veilface.vision.models.catalogue import SFACE, SFACE_HUB, YUNET_FILE, YUNET_HUB
from veilface.vision.models.graphs import plain_graph
from veilface.vision.models.manifest import parse_manifest

ADA = people()[0]


def manifest(**changes):
    values = {
        "name": "Float SFace",
        "licence": "Apache-2.0",
        "file": "model.onnx",
        "sha256": "0" * 64,
        "dimensions": 128,
        "size": 112,
        "channels": "RGB",
        "mean": 0,
        "std": 1,
        "verify": 0.45,
        "identify": 0.5,
        "same_person": 0.3,
    }
    lines = (
        f"{key} = {value!r}\n" for key, value in (values | changes).items() if value is not None
    )
    return "".join(lines).encode()


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "model.onnx").write_bytes(graph := plain_graph((MODELS / SFACE.file).read_bytes()))
    (folder / "veilface.toml").write_bytes(manifest(sha256=hashlib.sha256(graph).hexdigest()))
    return folder


@pytest.fixture
def hub(tmp_path):
    """A stand-in hub on loopback, and a way to run the command against it with an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            self.data = server.files.get(self.path.replace("/resolve/main", "")[1:])
            self.send_response(403 if self.data is None else 200)
            self.send_header("Content-Length", str(len(self.data or b"")))
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(self.data or b"").hexdigest())
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.data or b"")

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked = []
    server.files = {
        f"{source}/{name}": (MODELS / name).read_bytes()
        for source, name in ((YUNET_HUB, YUNET_FILE), (SFACE_HUB, SFACE.file))
    }
    server.run = lambda *arguments: veilface(
        *arguments,
        HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
        XDG_CACHE_HOME=tmp_path / "cache",
        VEILFACE_GALLERY=tmp_path / "gallery",
        VEILFACE_MODELS=None,
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_models_are_downloaded_once_and_nothing_else_is_asked_for(hub):
    assert hub.run("enroll", "Ada", ADA[0]).status == 0
    assert {path.replace("/resolve/main", "")[1:] for path in hub.asked} == {*hub.files}
    hub.asked.clear()
    assert hub.run("verify", "Ada", ADA[1]).status == 0
    assert hub.asked == []


def test_a_wrong_download_is_refused_and_tried_again_next_time(hub):
    name = f"{SFACE_HUB}/{SFACE.file}"
    sound, hub.files[name] = hub.files[name], hub.files[name][:-1] + b"!"
    ran = hub.run("init")
    assert (ran.status, "SHA-256" in ran.err) == (2, True)
    hub.files[name] = sound
    assert hub.run("init").status == 0


def test_without_the_hub_the_error_says_how_to_give_a_folder(hub, tmp_path):
    hub.files.clear()
    ran = hub.run("enroll", "Ada", ADA[0])
    assert ran.status == 2
    assert "--models FOLDER" in ran.err
    assert SFACE.file in ran.err
    assert not (tmp_path / "gallery").exists()


def test_another_embedder_from_a_hub_repository(hub, other_model):
    hub.files |= {f"someone/model/{path.name}": path.read_bytes() for path in other_model.iterdir()}
    assert (
        hub.run("init", "--models", "someone/model", "--json").records[0]["model"] == "Float SFace"
    )
    assert hub.run("enroll", "Ada", ADA[0]).status == 0
    assert hub.run("verify", "Ada", ADA[1]).status == 0


def test_a_gallery_remembers_its_model_and_refuses_any_other(other_model, folder):
    with Gallery.create(folder, models=other_model) as gallery:
        gallery.enroll("Ada", ADA[:2])
    with Gallery.open(folder) as gallery:
        assert gallery.verify("Ada", ADA[2])
        assert not gallery.verify("Ada", people()[1][0])
        assert gallery.policy().verify == 0.45
    with Gallery.open(folder, models=MODELS) as gallery, pytest.raises(ModelError, match="differs"):
        gallery.verify("Ada", ADA[2])


@pytest.mark.parametrize("name", [YUNET_FILE, SFACE.file])
def test_a_damaged_file_in_a_folder_is_refused(name, tmp_path):
    copy = shutil.copytree(MODELS, tmp_path / "models")
    (copy / name).write_bytes((copy / name).read_bytes()[:-9])
    with pytest.raises(ModelError, match="SHA-256"):
        Gallery.create(tmp_path / "gallery", models=copy)


def test_a_damaged_prepared_graph_is_made_again(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with Gallery.create(folder) as gallery:
        gallery.enroll("Ada", ADA[0])
    cached = list(tmp_path.glob("veilface/prepared/*"))
    assert len(cached) == 2
    for path in cached:
        data = path.read_bytes()
        path.write_bytes(data[: len(data) // 2] + bytes(5000) + data[len(data) // 2 + 5000 :])
    damaged = [path.read_bytes() for path in cached]
    with Gallery.open(folder) as gallery:
        assert gallery.verify("Ada", ADA[1])
    assert all(path.read_bytes() not in damaged for path in cached)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (manifest(verify=None), "lacks: verify"),
        (manifest(verify=0.0), "verify must be"),
        (manifest(identify=float("nan")), "identify must be"),
        (manifest(file="../model.onnx"), "beside the manifest"),
        (manifest(dimensions=513), "1 to 512"),
        (manifest(colour="RGB"), "unknown field"),
        (b"a = " + b"[" * 9000, "not TOML"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(data, cause):
    with pytest.raises(ModelError, match=cause):
        parse_manifest(data, "here")


@given(st.integers(0, len(manifest())), st.binary(max_size=6))
def test_any_edit_of_a_manifest_is_sound_or_refused(at, junk):
    try:
        parsed = parse_manifest(manifest()[:at] + junk + manifest()[at + 1 :], "here")
    except ModelError:
        return
    assert 0 < parsed.verify < 1
    assert "/" not in parsed.file


def test_telemetry_is_off_before_onnxruntime_loads(folder):
    """Nothing is imported early either, and onnxruntime leaves no files in the home folder."""
    script = """
import os, sys, veilface
assert not {"numpy", "sqlalchemy", "onnxruntime"} & set(sys.modules)
seen = []
def watch(event, details):
    if event == "import" and details[0] == "onnxruntime":
        seen.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
veilface.Gallery.create(sys.argv[1]).enroll("Ada", sys.argv[2])
print(seen)
"""
    home = folder.with_name("home")
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "PYTHONPATH", "VEILFACE_MODELS")}
    done = subprocess.run(
        [sys.executable, "-c", script, folder, ADA[0]],
        env=kept | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "['1']\n", done.stderr
    assert all("veilface" in path.parts for path in home.rglob("*") if path.is_file())


@pytest.mark.filterwarnings("ignore:Duplicate provider")
def test_a_gpu_provider_gets_the_float_network_and_fits_the_same_gallery(staff, monkeypatch):
    """The processor stands in for a GPU."""
    assert not staff.recognizer._models.embedder.on_gpu
    monkeypatch.setattr(runtime, "GPU_PROVIDERS", ("CPUExecutionProvider",))
    with Gallery.open(staff.status().gallery) as gallery:
        assert gallery.recognizer._models.embedder.on_gpu
        assert [gallery.identify(own[5]).person for own in people()[:3]] == ["Ada", "Bob", None]
