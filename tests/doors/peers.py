"""Real counterparts on loopback: a webhook's receiver, Mosquitto, MediaMTX and FFmpeg."""

import getpass
import queue
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from PIL import Image

from tests.support.pictures import saved
from tests.support.waiting import eventually
from veilface.cluster.local import free_addresses
from veilface.wire.sockets import Address

PATIENCE = 40  # Seconds. Only a failing test waits this long.
NOBODY = saved(Image.new("RGB", (384, 288), "grey"), "JPEG")


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")


def free_port():
    return Address.parse(next(free_addresses())).port


def until(condition):
    return eventually(condition, PATIENCE, despite=())


@contextmanager
def running(*command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = subprocess.Popen([str(part) for part in command], **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def lines(stream):
    """A queue that fills with the stream's lines."""
    read = queue.Queue()
    threading.Thread(target=lambda: [read.put(line) for line in stream], daemon=True).start()
    return read


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Receiver(ThreadingHTTPServer):
    """It queues each request's headers and body, then answers `status` once `awake` is set."""

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Hook)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/hooks/s3cret-path"
        self.requests, self.status, self.awake = queue.Queue(), 204, threading.Event()
        self.times = []  # When each came.
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def next(self):
        return self.requests.get(timeout=PATIENCE)

    def __exit__(self, *_):
        self.awake.set()
        self.shutdown()
        self.server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        self.server.times.append(time.monotonic())
        self.server.requests.put((body, dict(self.headers)))
        self.server.awake.wait()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def mosquitto(folder, port, settings="allow_anonymous true"):
    config = folder / "mosquitto.conf"
    config.write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n{settings}\n")
    with running("mosquitto", "-c", config):
        until(lambda: _listening(port))
        yield f"mqtt://127.0.0.1:{port}"


@contextmanager
def subscribed(port, *topics, session=None):
    """Yield a function that gives the next message. A named `session` outlives the connection."""
    messages, ready = queue.Queue(), threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, session or "", protocol=MQTTv5)
    client.on_message = lambda _client, _data, message: messages.put(message)
    client.on_subscribe = lambda *_: ready.set()
    lasting = Properties(PacketTypes.CONNECT)
    lasting.SessionExpiryInterval = 600 if session else 0
    client.connect("127.0.0.1", port, clean_start=not session, properties=lasting)
    client.subscribe([(topic, 1) for topic in topics])
    client.loop_start()
    try:
        assert ready.wait(PATIENCE)
        yield lambda: messages.get(timeout=PATIENCE)
    finally:
        client.disconnect()
        client.loop_stop()


def _encoder(rate, *output):
    source = ["-f", "mjpeg", "-probesize", 32, "-framerate", rate, "-i", "-"]
    h264 = ["-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-g", rate]
    return running("ffmpeg", *source, *h264, *output, stdin=subprocess.PIPE, bufsize=0)


def film(path, jpegs, rate, size="384x288"):
    with _encoder(rate, "-s", size, "-pix_fmt", "yuv420p", "-y", path) as ffmpeg:
        ffmpeg.communicate(b"".join(jpegs))
    assert ffmpeg.returncode == 0
    return path


@contextmanager
def rtsp_camera(folder, port, frame, rate=15):
    """Serve `frame()`, a JPEG, live as H.264 at rtsp://door:s3cret@127.0.0.1:PORT/door."""
    config, stop = folder / "mediamtx.yml", threading.Event()
    config.write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n"
        "rtmp: no\nhls: no\nwebrtc: no\nsrt: no\npaths: {door: }\n"
        "authInternalUsers:\n"
        "- {user: door, pass: s3cret, permissions: [{action: publish}, {action: read}]}\n"
    )

    def shoot(ffmpeg):
        due = time.monotonic()
        with suppress(OSError):
            while not stop.wait((due := due + 1 / rate) - time.monotonic()):
                ffmpeg.stdin.write(frame())

    with running("mediamtx", config, cwd=folder):
        until(lambda: _listening(port))
        with _encoder(rate, "-f", "rtsp", "-rtsp_transport", "tcp", rtsp_address(port)) as ffmpeg:
            threading.Thread(target=shoot, args=(ffmpeg,), daemon=True).start()
            try:
                yield
            finally:
                stop.set()


def rtsp_address(port):
    return f"rtsp://door:s3cret@127.0.0.1:{port}/door"
