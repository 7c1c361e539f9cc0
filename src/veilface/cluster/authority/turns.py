"""Attempts run side by side, and a commit waits for those that have begun."""

import threading

from veilface.authority.desk import Turns


class _Readers:
    def __init__(self) -> None:
        self.gate = threading.Lock()  # A waiting commit holds it, so that no further reader starts.
        self.changed = threading.Condition()
        self.count = 0

    def __enter__(self) -> None:
        with self.gate, self.changed:
            self.count += 1

    def __exit__(self, *_: object) -> None:
        with self.changed:
            self.count -= 1
            self.changed.notify_all()


class _Commit:
    def __init__(self, readers: _Readers) -> None:
        self._readers = readers

    def __enter__(self) -> None:
        self._readers.gate.acquire()
        with self._readers.changed:
            self._readers.changed.wait_for(lambda: not self._readers.count)

    def __exit__(self, *_: object) -> None:
        self._readers.gate.release()


def thread_turns() -> Turns:
    """Between processes there are none: whoever is overtaken notices, and starts again."""
    readers = _Readers()
    return Turns(readers, threading.RLock(), _Commit(readers))
