import contextlib
import socket
import threading


class TcpProxy:
    """Relays to a local port, and can let its open connections go silent without closing them."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._silent = [], set()
        self.swallow_reply_with = None
        self.is_black_hole = False
        """Whether new connections are silent too."""
        threading.Thread(target=self._accept, daemon=True).start()

    def silence_open_connections(self):
        self._silent.update(self._sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self._target_port))
                except ConnectionRefusedError:
                    near.close()
                    continue
                self._sockets += [near, far]
                if self.is_black_hole:
                    self._silent.update((near, far))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.swallow_reply_with and self.swallow_reply_with in data:
                    self.swallow_reply_with = None
                elif source not in self._silent:
                    sink.sendall(data)
        if source not in self._silent:
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for connection in (self._listener, *self._sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()
