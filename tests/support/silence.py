"""Clusters that do not answer, each in its own way."""

import contextlib
import itertools
import socket
import threading

from tests.support.kube import write_kubeconfig

_OPENINGS = {
    "headers": None,
    "dripping-headers": b"HTTP/1.1 200 OK\r\nX-Drip: ",
    "dripping-body": b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n",
}


class SilentClusters(contextlib.ExitStack):
    def __init__(self, folder, count):
        super().__init__()
        self._over = threading.Event()
        self.callback(self._over.set)
        plugin = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "sleep",
            "args": ["40"],
        }
        ways = {way: (f"http://{self._serve(opening)}", {}) for way, opening in _OPENINGS.items()}
        ways = {
            "tls": (f"https://{self._serve(None)}", {}),
            "connect": (f"http://{self._full_backlog()}", {}),
            "plugin": (f"https://{self._serve(None)}", {"exec": plugin}),
        } | ways
        self.clusters = []
        for number, way in zip(range(count), itertools.cycle(ways)):
            name = f"{way}-{number}"
            path = write_kubeconfig(folder / f"{name}.kubeconfig", *ways[way])
            self.clusters.append({"name": name, "kubeconfig": str(path)})
        self.names = [cluster["name"] for cluster in self.clusters]

    def _full_backlog(self):
        address = self.enter_context(
            socket.create_server(("127.0.0.1", 0), backlog=0)
        ).getsockname()
        self.enter_context(socket.create_connection(address))
        return f"127.0.0.1:{address[1]}"

    def _serve(self, opening):
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        if opening:
            threading.Thread(target=self._accept, args=(listener, opening), daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def _accept(self, listener, opening):
        with contextlib.suppress(OSError):
            while True:
                peer, _ = listener.accept()
                threading.Thread(target=self._drip, args=(peer, opening), daemon=True).start()

    def _drip(self, peer, opening):
        with peer, contextlib.suppress(OSError):
            peer.sendall(opening)
            while not self._over.wait(0.2):
                peer.sendall(b" ")
