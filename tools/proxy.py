"""A TCP proxy between two loopback ports, for tests that need a bad network."""

import socket
import threading
import time
from contextlib import suppress

from tools.process import HOST


class Proxy:
    """Forwards `address` to a port. Its attributes may be changed while it runs."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.down = False
        """Hang up on every new connection."""
        self.bytes_per_s: float | None = None
        """The speed of each connection, towards the server."""
        self.cut_after: int | None = None
        """Break each connection once it has carried this many bytes towards the server."""
        self.forwarded = self.connections = 0
        """Bytes towards the server, and connections accepted."""
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._listener = socket.create_server((HOST, 0), backlog=512)
        self.address = f"{HOST}:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.down = True
        _hang_up(self._listener)
        self._thread.join()
        self.cut()

    def cut(self) -> None:
        """Break the connections that are open now."""
        with self._lock:
            _hang_up(*self._sockets)

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            if self.down or server.connect_ex((HOST, self.port)):
                return
            with self._lock:
                self._sockets |= {client, server}
            back = threading.Thread(target=self._pump, args=(server, client, False), daemon=True)
            back.start()
            self._pump(client, server, True)
            back.join()
            with self._lock:
                self._sockets -= {client, server}

    def _pump(self, source: socket.socket, sink: socket.socket, to_server: bool) -> None:
        carried = 0
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                carried += len(data)
                if to_server and not self._admit(len(data), carried):
                    break
                sink.sendall(data)
        _hang_up(source, sink)

    def _admit(self, size: int, carried: int) -> bool:
        speed, limit = self.bytes_per_s, self.cut_after
        if limit is not None and carried > limit:
            return False
        if speed:
            time.sleep(size / speed)
        with self._lock:
            self.forwarded += size
        return True


def _hang_up(*sockets: socket.socket) -> None:
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
