"""A real etcd and kube-apiserver. No kubelet runs, so tests write each status themselves."""

import json
import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import trustme
import urllib3

from fleetcrew.stack import programs
from fleetcrew.stack.supervisor import free_port
from tests.support.processes import Process, fleetcrew
from tests.support.waiting import until

USERS = ("admin", "worker", "stranger")
_BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
_PLURALS = {
    "ec2nodeclass": "ec2nodeclasses",
    "nodemetrics": "nodes",
    "podmetrics": "pods",
    "noderesourcetopology": "noderesourcetopologies",
    "csistoragecapacity": "csistoragecapacities",
    "priorityclass": "priorityclasses",
    "runtimeclass": "runtimeclasses",
    "storageclass": "storageclasses",
}


def program(name):
    if name == "etcd":  # conda-forge has it for x86-64 only
        return shutil.which("etcd") or programs.from_conda_forge("etcd") / "etcd"
    return programs.from_conda_forge("kubernetes-server=1.34", "kubernetes-client=1.34") / name


def write_kubeconfig(path, server, user, *, context="test", **cluster):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": context,
        "clusters": [{"name": "test", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": context, "context": {"cluster": "test", "user": "test"}}],
    }
    path.write_text(json.dumps(config))
    return path


class KubeApi:
    def __init__(self, folder, *flags):
        self.folder = folder
        self.tokens = {user: secrets.token_hex(12) for user in USERS}
        self.authority, self.ca_file = trustme.CA(), folder / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.processes = []
        self.port = port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.pool = urllib3.PoolManager(ca_certs=str(self.ca_file), maxsize=8, retries=False)
        self._start_api_server(port, self._start_etcd(), flags)
        self.admin_kubeconfig = self.kubeconfig(folder / "admin.json", "admin")
        until(self._is_ready, seconds=120, interval=0.2)

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = [program("etcd"), f"--data-dir={self.folder / 'etcd'}"]
        command += [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
        command += [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
        command += [f"--initial-cluster=default={peers}"]
        self.processes.append(Process(command, self.folder / "etcd.log"))
        return clients

    def _start_api_server(self, port, etcd, flags):
        pem, token_file = self.folder / "server.pem", self.folder / "tokens.csv"
        self.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        groups = {"admin": "system:masters"}
        token_file.write_text(
            "".join(f"{t},{u},{u},{groups.get(u, 'people')}\n" for u, t in self.tokens.items())
        )
        options = {
            "etcd-servers": etcd,
            "secure-port": port,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            "authorization-mode": "RBAC",
            "token-auth-file": token_file,
            "client-ca-file": self.ca_file,
            "tls-cert-file": pem,
            "tls-private-key-file": pem,
            "service-account-key-file": pem,
            "service-account-signing-key-file": pem,
            "service-account-issuer": self.url,
            "service-cluster-ip-range": "127.1.0.0/24",
        }
        command = [program("kube-apiserver"), *(f"--{k}={v}" for k, v in options.items()), *flags]
        self.processes.append(Process(command, self.folder / "kube-apiserver.log"))

    def _is_ready(self):
        for process in self.processes:
            assert process.is_alive, process.log[-2000:]
        try:
            paths = ("/readyz", "/api/v1/namespaces/default")
            return all(self.request("GET", path).status == 200 for path in paths)
        except urllib3.exceptions.HTTPError:
            return False

    def restart(self):
        """Only the API server. Its watch cache forgets all that was before."""
        self.processes[-1].kill()
        self.processes[-1].start()
        until(self._is_ready, seconds=120, interval=0.2)

    def kubeconfig(self, path, user="worker", **options):
        login = {"token": self.tokens[user]} if isinstance(user, str) else user
        authority = {"certificate-authority": str(self.ca_file)}
        return write_kubeconfig(path, self.url, login, **authority, **options)

    def request(self, method, path, body=None, *, user="admin", content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.tokens[user]}", "Content-Type": content_type}
        encoded = None if body is None else json.dumps(body)
        return self.pool.request(method, self.url + path, body=encoded, headers=headers, timeout=30)

    def call(self, method, path, body=None, **options):
        reply = self.request(method, path, body, **options)
        assert reply.status < 300, reply.data
        return reply.json()

    def patch(self, path, changes):
        return self.call("PATCH", path, changes, content_type="application/merge-patch+json")

    @staticmethod
    def collection(item):
        version, namespace = item["apiVersion"], item["metadata"].get("namespace")
        kind = item["kind"].lower()
        plural = _PLURALS.get(kind, f"{kind}s")
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"

    def create(self, *items):
        with ThreadPoolExecutor(8) as threads:
            return list(threads.map(lambda i: self.call("POST", self.collection(i), i), items))

    def define(self, api_version, kind, *, namespaced=True):
        """Serve a custom kind that keeps whatever it is given."""
        group, version = api_version.split("/")
        path = self.collection({"apiVersion": api_version, "kind": kind, "metadata": {}})
        plural = path.rpartition("/")[2]
        schema = {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        }
        approval = {"api-approved.kubernetes.io": "unapproved"}
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}", "annotations": approval},
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural},
                "scope": "Namespaced" if namespaced else "Cluster",
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            },
        }
        self.create(definition)
        until(lambda: self.request("GET", path).status == 200)
        until(lambda: f"{plural}.{group}" in self.kubectl("api-resources", "-o", "name"))

    def kubectl(self, *arguments, stdin=None):
        command = [program("kubectl"), f"--kubeconfig={self.admin_kubeconfig}", *arguments]
        command.append(f"--cache-dir={self.folder / 'kubectl-cache'}")
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def grant_printed_role(self, *arguments, user="worker"):
        """The user gets what `fleetcrew rbac` prints, and nothing else."""
        printed = fleetcrew("rbac", *arguments).stdout
        name = f"fleetcrew-{user}"
        self.kubectl("apply", "-f", "-", stdin=printed.replace("name: fleetcrew", f"name: {name}"))
        if self.request("GET", f"{_BINDINGS}/{name}").status == 404:
            self.kubectl(
                "create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user={user}"
            )
        until(lambda: self.request("GET", "/api/v1/nodes", user=user).status == 200)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for process in self.processes:
            process.kill()
