"""One of MPyC's three parties. The first prints the processor time that all took for a search."""

import asyncio
import sys
import time

import numpy as np
from mpyc.runtime import mpc

CHUNK = 5000  # It shares this many templates, and searches them until the count is reached.


async def main(count):
    loop = asyncio.get_running_loop()
    listen = loop.create_server  # Left alone, it would listen on every interface.
    loop.create_server = lambda factory, **options: listen(factory, "127.0.0.1", **options)
    await mpc.start()
    number = mpc.SecInt(16)
    vectors = np.random.default_rng(0).standard_normal((CHUNK, 128))
    vectors = np.rint(127 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(int)
    gallery = mpc.input(number.array(vectors), senders=0)
    await mpc.gather(gallery)

    start = time.process_time()
    probe = mpc.input(number.array(vectors[7]), senders=0)
    for _ in range(count // CHUNK):
        hits = await mpc.output(gallery @ probe >= 8065)
        assert np.flatnonzero(hits).tolist() == [7]
    taken = await mpc.transfer(time.process_time() - start)
    await mpc.shutdown()
    print(sum(taken))


mpc.run(main(int(sys.argv[1])))
