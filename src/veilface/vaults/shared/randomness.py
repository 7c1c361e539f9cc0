"""Keys that a quorum agrees once, and the masks drawn from them in each attempt (section 3)."""

import hmac
import os
import struct
from dataclasses import dataclass

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from veilface.core.errors import ProtocolError
from veilface.vaults.shared.quorum import Seat
from veilface.vaults.shared.workspace import Workspace
from veilface.wire.rounds import Array, Round, Steps

KEY_BYTES = 32
ATTEMPTS_PER_SESSION = 4096  # Bounds the memory for used attempt ids.
_ZEROS = memoryview(bytes(1 << 16))
_FROM_ZERO = modes.CTR(bytes(16))


@dataclass(frozen=True, slots=True)
class View:
    """What one node believes the attempt to be. If two views differ, the canaries open as noise."""

    attempt: bytes
    epoch: bytes
    threshold: int  # 0 in an enrolment.
    records: bytes  # SHA-256 over the candidates' record ids.

    def encode(self, quorum: tuple[int, ...]) -> bytes:
        fixed = struct.pack("<16s16sI32s", self.attempt, self.epoch, self.threshold, self.records)
        return fixed + bytes(quorum)


class Stream:
    """AES-256-CTR under a key that serves one attempt."""

    def __init__(self, session_key: bytes, context: bytes) -> None:
        key = hmac.digest(session_key, context, "sha256")
        self._cipher = Cipher(algorithms.AES(key), _FROM_ZERO).encryptor()

    def fill(self, array: Array) -> Array:
        """Overwrite a contiguous array with the stream's next bytes."""
        target = array.data.cast("B")
        while target:
            target = target[self._cipher.update_into(_ZEROS[: len(target)], target) :]
        return array

    def draw(self, like: Array) -> Array:
        return self.fill(np.empty(like.shape, like.dtype))


@dataclass(frozen=True, slots=True, eq=False)
class Party:
    """A node during one attempt."""

    seat: Seat
    view: bytes
    set_streams: list[Stream]  # In the order of `seat.sets`.
    pair_streams: dict[int, Stream]  # By the other position.
    workspace: Workspace


class Session:
    """A node's keys for one quorum. They are never stored, so a restart renews them."""

    def __init__(
        self, seat: Seat, set_keys: list[bytes], pair_keys: list[bytes], workspace: Workspace
    ) -> None:
        self._seat = seat
        self._set_keys = set_keys
        self._pair_keys = dict(zip(seat.others, pair_keys, strict=True))
        self._used: set[bytes] = set()
        self._workspace = workspace

    @property
    def spent(self) -> bool:
        return len(self._used) >= ATTEMPTS_PER_SESSION

    def begin(self, view: View) -> Party:
        if self.spent or view.attempt in self._used:
            raise ProtocolError("this attempt would use its masks twice, so it was refused")
        self._used.add(view.attempt)
        context = view.encode(self._seat.quorum)
        return Party(
            self._seat,
            context,
            [Stream(key, b"S" + context) for key in self._set_keys],
            {other: Stream(key, b"P" + context) for other, key in self._pair_keys.items()},
            self._workspace,
        )


def agree_keys(seat: Seat, workspace: Workspace) -> Steps[Session]:
    """The lowest member of each set, and of each pair, draws its key and sends it to the rest."""
    pairs = [tuple(sorted((seat.position, other))) for other in seat.others]
    groups = [*seat.sets, *pairs]
    drawn = np.frombuffer(os.urandom(KEY_BYTES * len(groups)), np.uint8).reshape(len(groups), -1)
    exchange = Round([], [])
    for (leader, *rest), key in zip(groups, drawn, strict=True):
        if leader == seat.position:
            exchange.send.extend((seat.quorum[member], key) for member in rest)
        else:
            exchange.expect.append((seat.quorum[leader], key))
    received = iter((yield exchange))
    keys = [
        (key if group[0] == seat.position else next(received)).tobytes()
        for group, key in zip(groups, drawn, strict=True)
    ]
    return Session(seat, keys[: len(seat.sets)], keys[len(seat.sets) :], workspace)
