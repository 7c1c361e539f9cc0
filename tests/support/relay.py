"""A stretch of network in front of a server, which can be slow or cut."""

import asyncio
import threading
import time
from contextlib import suppress

from veilface.wire.sockets import Address


class Relay:
    """While it is `cut`, whatever is sent is silently lost, as is the connection that it was on."""

    def __init__(self, front, back, delay=0.0):
        self.cut, self.delay, self.back = False, delay, back
        self.seen = None  # Make it a list to record what passes.
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._connect, *Address.parse(front))
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        async def stop():
            self._server.close()
            for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _connect(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(*Address.parse(self.back))
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))
        writer.close()

    async def _carry(self, reader, writer):
        broken = False
        try:
            while data := await reader.read(1 << 16):
                broken |= self.cut
                if self.seen is not None:
                    self.seen.append(data)
                if self.delay:
                    self._loop.call_at(time.monotonic() + self.delay, writer.write, data)
                elif not broken:
                    writer.write(data)
        finally:
            self._loop.call_later(self.delay, writer.close)
