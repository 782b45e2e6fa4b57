"""Ordinary jobs whose starts can be counted and whose length can be chosen.

Each is an `estimate` against a small server. The namespace of its quota list is the job's label.
"""

import threading
import time
from collections import defaultdict

from tests.support.kube import write_kubeconfig
from tests.support.web import Answer, WebServer


def request(label, seconds=0):
    """With `seconds` None, the job runs until the witness releases it."""
    length = "held" if seconds is None else round(seconds * 1000)
    return {"cluster": "witness", "replicaRequirements": {"namespace": f"{label}--{length}"}}


class Witness(WebServer):
    def __init__(self, folder):
        self.starts = defaultdict(list)
        self.released = threading.Event()
        self.holds_every_request = False
        super().__init__()
        path = write_kubeconfig(folder / "witness.kubeconfig", self.url, {})
        self.cluster = {"name": "witness", "kubeconfig": str(path)}

    def answer(self, asked):
        if "/namespaces/" in asked.path:
            label, _, length = asked.path.split("/")[4].rpartition("--")
            self.starts[label].append(time.monotonic())
            self.released.wait(None if length == "held" else int(length) / 1000)
        elif self.holds_every_request:
            self.released.wait()
        return Answer(200, {"items": []})

    def count(self, label):
        return len(self.starts.get(label, ()))

    def __exit__(self, *failure):
        self.released.set()
        super().__exit__(*failure)
