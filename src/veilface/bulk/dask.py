"""A Dask cluster as a pool. Its workers are edges: they see the photos and their features."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from veilface.bulk.parallel import Pool
from veilface.core.errors import InvalidInputError, UnavailableError
from veilface.core.hosts import is_loopback

_WAIT_SECONDS = 10


@contextmanager
def dask_pool(scheduler: str | None) -> Iterator[Pool | None]:
    """With no address there is no pool, and the work stays on this machine."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise UnavailableError("--scheduler needs the extra `dask`; install it") from None

    _check_private(scheduler)
    try:
        client = Client(scheduler, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UnavailableError(f"cannot use the Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, _WAIT_SECONDS)
        except TimeoutError:
            raise UnavailableError(f"the Dask scheduler at {scheduler} has no workers") from None
        threads = client.nthreads()
        for worker in threads:
            _check_private(worker)
        try:
            # Twice the threads, since each photo also spends time on its way.
            yield Pool(client.get_executor(pure=False), 2 * sum(threads.values()))
        except (KilledWorker, CommClosedError, CancelledError) as error:
            raise UnavailableError(f"the Dask cluster gave up: {error}; run this again") from None


def _check_private(address: str) -> None:
    """Faces cross a network only under TLS."""
    from distributed.comm import get_address_host, parse_address

    with suppress(ValueError):
        if parse_address(address)[0] == "tls" or is_loopback(get_address_host(address)):
            return
    raise InvalidInputError(
        f"photos would travel to {address} unencrypted; use tls://HOST:PORT, or this machine"
    )
