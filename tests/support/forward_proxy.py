import base64
import contextlib
import select
import socket
import socketserver
import threading


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with contextlib.suppress(OSError):
            read = self._socks if self.rfile.read(1) == b"\x05" else self._connect
            self.server.seen.append(read())
            with socket.create_connection(("127.0.0.1", self.server.target_port)) as far:
                other = {self.request: far, far: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        login = ""
        if 2 in self._counted():
            self.wfile.write(b"\x05\x02")
            self.rfile.read(1)
            login = f"{self._counted().decode()}:{self._counted().decode()}"
        self.wfile.write(b"\x01\x00" if login else b"\x05\x00")
        is_name = self.rfile.read(4)[3] == 3
        host = self._counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host, login

    def _connect(self):
        host, login = self.rfile.readline().split()[1].decode().rpartition(":")[0], ""
        while line := self.rfile.readline().strip():
            if line.lower().startswith(b"proxy-authorization:"):
                login = base64.b64decode(line.split()[-1]).decode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return host, login


class ForwardProxy(socketserver.ThreadingTCPServer):
    """Speaks CONNECT and SOCKS5, notes each host and login, and always goes to one local port."""

    daemon_threads = True

    def __init__(self, target_port, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.target_port, self.seen = target_port, []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()
