"""Writes to stderr without ever waiting for it or failing: a stuck reader or a full disk must not stop the server."""

import atexit
import os
import select
import threading
from contextlib import suppress

_MAX_BACKLOG_BYTES = 4 << 20
_LAST_FLUSH_S = 2


class LogOutput:
    """Writes directly while the reader keeps up, and otherwise from a thread. Lines over the backlog are lost."""

    def __init__(self, descriptor: int) -> None:
        self.dropped_lines = 0
        self._descriptor = descriptor
        self._writable = select.poll()
        self._writable.register(descriptor, select.POLLOUT)
        # Reentrant, since a signal handler or a finalizer may log.
        self._lock = threading.RLock()
        self._backlog = bytearray()
        self._draining: threading.Thread | None = None

    def write(self, text: str) -> None:
        data = memoryview(text.encode(errors="backslashreplace"))
        with self._lock:
            try:
                while data and not self._draining and self._writable.poll(0):
                    data = data[os.write(self._descriptor, data[: select.PIPE_BUF]) :]
            except OSError:
                self.dropped_lines += text.count("\n")
                return
            if data:
                self._buffer(data)

    def wait_until_written(self) -> None:
        if draining := self._draining:
            draining.join(_LAST_FLUSH_S)

    def _buffer(self, data: memoryview) -> None:
        if len(self._backlog) > _MAX_BACKLOG_BYTES:
            self.dropped_lines += data.tobytes().count(b"\n")
            return
        self._backlog += data
        if self._draining is None:
            self._draining = threading.Thread(target=self._drain, name="log", daemon=True)
            self._draining.start()

    def _drain(self) -> None:
        while True:
            with self._lock:
                data, self._backlog = memoryview(self._backlog), bytearray()
                if not data:
                    self._draining = None
                    return
            writable = select.poll()
            writable.register(self._descriptor, select.POLLOUT)
            with suppress(OSError):
                while data and writable.poll():
                    data = data[os.write(self._descriptor, data) :]


stderr = LogOutput(2)
atexit.register(stderr.wait_until_written)
