"""The peers' side. It runs in their environment: one timed batch for each line that it reads."""

import json
import os
import random
import subprocess
import sys
import time
from functools import partial

import numpy as np


def opencv(models, *photos, size=(640, 480)):
    import cv2

    cv2.setNumThreads(1)
    weights = f"{models}/.deepface/weights"
    detector = cv2.FaceDetectorYN.create(
        f"{weights}/face_detection_yunet_2023mar.onnx", "", size, 0.6
    )
    embedder = cv2.FaceRecognizerSF.create(f"{weights}/face_recognition_sface_2021dec.onnx", "")

    def embed(photo):
        picture = cv2.imread(photo)
        scale = picture.shape[1] / size[0]
        small = picture if scale == 1 else cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        face = detector.detect(small)[1][0] * scale
        return embedder.feature(embedder.alignCrop(picture, face))

    return [partial(embed, photo) for photo in photos]


def _prepare_deepface(models):
    os.environ.update(DEEPFACE_HOME=models, DEEPFACE_LOG_LEVEL="40", yunet_score_threshold="0.6")
    import onnxruntime

    # Left alone, it would start a thread for each of the machine's cores, all on this one.
    session = onnxruntime.InferenceSession

    def on_one_thread(path, sess_options=None, **options):
        settings = sess_options or onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 3
        return session(path, settings, **options)

    onnxruntime.InferenceSession = on_one_thread


def deepface_app(models):
    """For gunicorn, with a worker for each core."""
    _prepare_deepface(models)
    import cv2
    from deepface.api.src.app import create_app

    cv2.setNumThreads(1)
    return create_app()


def deepface(models, *photos):
    _prepare_deepface(models)
    from deepface import DeepFace

    embed = partial(DeepFace.represent, model_name="SFace", detector_backend="yunet")
    return [partial(embed, photo) for photo in photos]


def face_recognition(_, *photos):
    import face_recognition as peer

    return [lambda p=p: peer.face_encodings(peer.load_image_file(p))[0] for p in photos]


def faiss(count):
    import faiss as peer

    peer.omp_set_num_threads(1)
    vectors = np.random.default_rng(0).standard_normal((int(count), 128), np.float32)
    index = peer.IndexFlatIP(128)
    index.add(vectors)
    return [partial(index.search, vectors[n : n + 1].copy(), 1) for n in range(5)]


def cellpylib(lattices, steps):
    import cellpylib as peer

    first, expected = np.load(lattices).astype(int)

    def evolve():
        states = peer.evolve2d(first[None], int(steps) + 1, peer.game_of_life_rule, memoize=True)
        assert (states[-1] == expected).all()

    return [evolve]


def tenseal(count, encrypt_probe=True):
    """One ciphertext for each coordinate of 2,048 templates, never relinearised or rescaled."""
    import tenseal as peer

    context = peer.context(peer.SCHEME_TYPE.CKKS, 4096, coeff_mod_bit_sizes=[60, 49], n_threads=1)
    context.global_scale = 2**25
    context.auto_relin = context.auto_rescale = False
    vectors = np.random.default_rng(0).standard_normal((int(count), 128))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    blocks = [
        [peer.ckks_vector(context, np.resize(row, 2048)) for row in vectors[start:][:2048].T]
        for start in range(0, len(vectors), 2048)
    ]

    def search():
        probe = vectors[7].tolist()
        if encrypt_probe:
            probe = [peer.ckks_vector(context, [value] * 2048) for value in probe]
        scores = []
        for block in blocks:
            total = block[0] * probe[0]
            for column, value in zip(block[1:], probe[1:], strict=True):
                total += column * value
            scores += total.decrypt()
        assert np.argmax(scores) == 7

    return [search]


def mpyc(count):
    def search():
        ports = [f"-P127.0.0.1:{port}" for port in random.sample(range(20_000, 32_000), 3)]
        script = os.path.join(os.path.dirname(__file__), "mpyc_party.py")
        parties = [
            subprocess.Popen(
                [sys.executable, script, count, *ports, f"-I{n}", "--no-log"],
                stdout=subprocess.PIPE,
            )
            for n in range(3)
        ]
        return max(float(party.communicate()[0]) for party in parties)

    search.times_itself = True
    return [search]


PEERS = {
    "tenseal": tenseal,
    "tenseal-open-probe": partial(tenseal, encrypt_probe=False),
    "mpyc": mpyc,
    "cellpylib": cellpylib,
    "opencv": opencv,
    "opencv-small": partial(opencv, size=(128, 96)),
    "deepface": deepface,
    "face_recognition": face_recognition,
    "faiss": faiss,
}

if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore")
    jobs = PEERS[sys.argv[1]](*sys.argv[2:])
    print("ready", flush=True)
    for _ in sys.stdin:
        taken = []
        for job in jobs:
            start = time.perf_counter()
            result = job()
            taken.append(result if hasattr(job, "times_itself") else time.perf_counter() - start)
        print(json.dumps(taken), flush=True)
