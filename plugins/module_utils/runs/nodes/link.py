"""The connection between a run's head and one worker. It is not encrypted, and no secret travels on it.

Each side proves that it has the run's token, and signs every message with a key that fits this one connection.
"""

from __future__ import annotations

import contextlib
import hmac
import json
import os
import socket
import threading
from collections.abc import Iterator

from ...contract.nodes import Message

SILENT_SECONDS = 60
_BEAT_SECONDS = 2
_NONCE, _SIGNATURE, _LENGTH = 16, 32, 4
_LONGEST = 64 << 20


class Lost(Exception):
    """The other side is gone, or is a stranger. The text says how that showed."""


def derived(token: str, purpose: str) -> str:
    """A secret that all nodes can work out, so that it need not be sent."""
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


class Link:
    def __init__(self, connection: socket.socket, token: str, is_head: bool) -> None:
        self._socket, self._sending, self._closed = connection, threading.Lock(), threading.Event()
        self._own, self._other = (b"head", b"work") if is_head else (b"work", b"head")
        self._sent = self._received = 0
        connection.settimeout(SILENT_SECONDS)
        try:
            self._write(nonce := os.urandom(_NONCE))
            nonces = [nonce, self._read(_NONCE)]
            self._key = derived(token, b"".join(nonces if is_head else nonces[::-1]).hex()).encode()
            self._write(self._signature(self._own, 0, b""))
            if not hmac.compare_digest(self._read(_SIGNATURE), self._signature(self._other, 0, b"")):
                raise Lost("it does not have the run's token")
        except Lost:
            connection.close()
            raise
        threading.Thread(target=self._beat, daemon=True).start()

    def _signature(self, side: bytes, number: int, body: bytes) -> bytes:
        return hmac.new(self._key, side + number.to_bytes(8, "big") + body, "sha256").digest()

    @contextlib.contextmanager
    def _or_lost(self) -> Iterator[None]:
        try:
            yield
        except socket.timeout:
            raise Lost(f"it has not answered for {SILENT_SECONDS} s: it is down, or the network is cut") from None
        except OSError:
            raise Lost("its gpurig process was killed, or its host has restarted") from None

    def _write(self, data: bytes) -> None:
        with self._or_lost():
            self._socket.sendall(data)

    def _read(self, count: int) -> bytes:
        data = bytearray()
        with self._or_lost():
            while len(data) < count:
                if not (block := self._socket.recv(count - len(data))):
                    raise ConnectionResetError
                data += block
        return bytes(data)

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT_SECONDS):
            self.send({"kind": "beat"})

    def send(self, message: Message) -> None:
        """It never fails: `messages` tells of a loss."""
        body = json.dumps(message).encode()
        with self._sending, contextlib.suppress(Lost):
            self._sent += 1
            self._write(len(body).to_bytes(_LENGTH, "big") + self._signature(self._own, self._sent, body) + body)

    def messages(self) -> Iterator[Message]:
        """Until it raises `Lost`, as it also does once either side has closed the link."""
        try:
            while (length := int.from_bytes(self._read(_LENGTH), "big")) <= _LONGEST:
                signature, body = self._read(_SIGNATURE), self._read(length)
                self._received += 1
                if not hmac.compare_digest(signature, self._signature(self._other, self._received, body)):
                    break
                if (message := json.loads(body))["kind"] != "beat":
                    yield message
            raise Lost("a message from it was changed on its way")
        finally:
            self.close()

    def finish(self) -> None:
        """Lets the last message arrive. Closing with something unread would reset the connection."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._closed.wait(_BEAT_SECONDS)

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with self._sending:
            self._socket.close()
