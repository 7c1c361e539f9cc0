"""Listening: on loopback by default, and elsewhere only with TLS or behind a declared proxy."""

import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess

from veilface.core.errors import InvalidInputError, UnavailableError
from veilface.core.hosts import is_loopback
from veilface.service.web.addresses import is_https_origin
from veilface.service.web.app import create_app
from veilface.service.web.connections import Fair, Impatient
from veilface.service.web.service import Setup

_CONNECTIONS = 1000  # For each worker.


@dataclass(frozen=True, slots=True)
class Listener:
    host: str
    port: int
    certificate: Path | None
    private_key: Path | None
    proxy: str | None

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.private_key):
            raise InvalidInputError("--tls-cert and --tls-key go together")
        if self.certificate:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.private_key, password="")
            except OSError as error:
                raise InvalidInputError(
                    f"cannot use {self.certificate} with {self.private_key}: {error.strerror}; "
                    "they must be a certificate and its unencrypted key, in PEM"
                ) from None
        if self.proxy and not is_https_origin(self.proxy):
            raise InvalidInputError("--proxy takes a public address like https://faces.example.org")
        if not (is_loopback(self.host) or self.certificate or self.proxy):
            raise InvalidInputError(
                f"faces and keys would cross the network from {self.host or 'any address'} in the "
                "clear; pass --tls-cert and --tls-key, or --proxy URL if a proxy ends TLS"
            )

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            bound = socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UnavailableError(
                f"cannot listen on {self.host}, port {self.port}: {cause}; try --port or --host"
            ) from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return bound

    def address(self, bound: socket.socket) -> str:
        host = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        host = f"[{host}]" if ":" in host else host
        return self.proxy or f"http{'s' * bool(self.certificate)}://{host}:{bound.getsockname()[1]}"

    def run(self, bound: socket.socket, setup: Setup, workers: int) -> None:
        config = uvicorn.Config(
            partial(create_app, setup),
            factory=True,
            lifespan="on",
            workers=workers,
            http=Impatient if self.proxy else Fair,
            ws="none",
            ssl_certfile=self.certificate,
            ssl_keyfile=self.private_key,
            log_level="warning",
            access_log=False,  # A query can hold a name.
            server_header=False,
            proxy_headers=False,
            limit_concurrency=_CONNECTIONS,
            timeout_graceful_shutdown=10,
            timeout_worker_healthcheck=60,
        )
        with suppress(KeyboardInterrupt):
            if workers > 1:
                Multiprocess(config, [bound]).run()
            else:
                uvicorn.Server(config).run([bound])
