"""The newest frame of a webcam, a stream or a video file."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import cv2
import numpy as np

from veilface.core.errors import InvalidInputError
from veilface.core.face import Pixels

SCHEMES = ("rtsp", "rtsps", "http", "https")
_SILENCE_MS = 5000  # OpenCV waits this long twice before it gives up a silent stream.
_RETRY_SECONDS = 1.0
_TICK = 0.25


class Camera:
    """A thread reads all the time, so that a slow consumer misses frames instead of lagging.

    A file plays once, at its own speed. Anything else is opened again whenever it is lost.
    """

    def __init__(self, source: str, tell: Callable[[str], None], *, mirrored: bool = False) -> None:
        """`tell` hears when the source is lost and found. It never hears a password."""
        # FFmpeg and OpenCV would print the address as it is.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._source, self.label = _understood(source)
        self._recorded = isinstance(self._source, Path) and self._source.is_file()
        self._tell, self._mirrored = tell, mirrored
        self._newest: Pixels | None = None
        self._news = threading.Condition()
        self._closing = threading.Event()
        self._ended = False
        first = None if isinstance(self._source, str) else self._open()  # A stream may start late.
        if first is not None and not first.isOpened():
            raise InvalidInputError(f"cannot open {self.label} as a video or a camera")
        self._reader = threading.Thread(target=self._read, args=(first,), daemon=True)
        self._reader.start()

    def frames(self) -> Iterator[Pixels | None]:
        """RGB frames, and None whenever a quarter of a second brings none."""
        while True:
            with self._news:
                self._news.wait_for(lambda: self._newest is not None or self._ended, _TICK)
                frame, self._newest = self._newest, None
                if frame is None and self._ended:
                    return
            if frame is not None and self._mirrored:
                frame = np.asarray(cv2.flip(frame, 1))
            yield None if frame is None else np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))

    def close(self) -> None:
        self._closing.set()
        self._reader.join(2 * _SILENCE_MS / 1000)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> cv2.VideoCapture:
        source = self._source
        if isinstance(source, int) or (isinstance(source, Path) and source.is_char_device()):
            return cv2.VideoCapture(source if isinstance(source, int) else str(source))
        options = {
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: 2 * _SILENCE_MS,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC: _SILENCE_MS,
            cv2.CAP_PROP_N_THREADS: 1,  # Each further one would hold a frame back.
        }
        return cv2.VideoCapture(
            str(source), cv2.CAP_FFMPEG, [n for o in options.items() for n in o]
        )

    def _read(self, capture: cv2.VideoCapture | None) -> None:
        try:
            up = None
            while not self._closing.is_set():
                for frame in self._played(capture or self._open()):
                    if not up:
                        self._tell(f"watching {self.label}")
                    with self._news:
                        self._newest, up = frame, True
                        self._news.notify()
                if self._recorded or self._closing.is_set():
                    return
                if up is not False:
                    self._tell(f"no picture from {self.label}; trying again until there is one")
                capture, up = None, False
                self._closing.wait(_RETRY_SECONDS)
        finally:
            with self._news:
                self._ended = True
                self._news.notify()

    def _played(self, capture: cv2.VideoCapture) -> Iterator[Pixels]:
        start = time.monotonic()
        try:
            while not self._closing.is_set() and (read := capture.read())[0]:
                if self._recorded:
                    due = start + capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                    self._closing.wait(due - time.monotonic())
                yield np.asarray(read[1])
        finally:
            capture.release()


def _understood(source: str) -> tuple[int | str | Path, str]:
    """A webcam's number, a stream's address or a path; and what to call it."""
    if source.isascii() and source.isdigit() and len(source) <= 2:
        return int(source), f"webcam {source}"
    if "://" not in source and os.path.exists(source):
        return Path(source).absolute(), source  # So that FFmpeg sees no protocol in the name.
    try:
        parts = urlsplit(source)
        # A password with a bare / ? or # would pass for the host and port.
        if parts.scheme in SCHEMES and parts.hostname and parts.port != 0:
            shown = "..." if "@" in parts.path + parts.query + parts.fragment else parts.netloc
            return source, f"{parts.scheme}://{shown.rpartition('@')[2]}"
    except ValueError:
        pass
    if "://" not in source and "@" not in source:
        raise InvalidInputError(f"there is no file {source}")
    raise InvalidInputError(
        "a source is a webcam's number, a file, or an address such as rtsp://USER:PASSWORD@HOST/PATH"
        " (also rtsps, http and https), with any / ? # or @ in the password percent-encoded"
    )
