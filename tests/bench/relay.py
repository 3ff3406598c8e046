"""A loopback TCP relay that can go silent, as a cut network does: no data, and no reset."""

import contextlib
import socket
import threading
from typing import Self

HOST = "127.0.0.1"


class Relay:
    """Listens at once. Set `target_port` before the first client comes."""

    def __init__(self) -> None:
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self.target_port = 0
        self.connected = threading.Event()  # clear it to cut the network
        self.connected.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                broker = socket.create_connection((HOST, self.target_port))
                for pair in ((client, broker), (broker, client)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with source, contextlib.suppress(OSError):
            try:
                while data := source.recv(1 << 20):
                    self.connected.wait()
                    sink.sendall(data)
            finally:
                self.connected.wait()
                sink.shutdown(socket.SHUT_RDWR)
