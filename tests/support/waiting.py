import time

from veilface import UnavailableError


def eventually(check, seconds=60, despite=UnavailableError):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if found := check():
                return found
            assert time.monotonic() < deadline, "it never came true"
        except despite:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)
