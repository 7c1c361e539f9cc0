"""uvicorn waits for ever for a request's headers, so silent connections could take every place."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_SECONDS = 10
PER_ADDRESS = 200


class Impatient(H11Protocol):
    """h11, unlike httptools, also limits the size of headers."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers()

    def on_response_complete(self) -> None:
        self._await_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(HEADER_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class Fair(Impatient):
    """Where no proxy hides the callers' addresses, none of them may take every place."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        host = self.client and self.client[0]
        callers = (other.client for other in self.connections if isinstance(other, Fair))
        if sum(bool(caller and caller[0] == host) for caller in callers) > PER_ADDRESS:
            transport.abort()
