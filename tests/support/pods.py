"""Runs a release's pods as plain processes, since the tests have no kubelet.

Each volume becomes a folder, each port a free one, and each address loopback. Images, users and
resources are ignored.
"""

import base64
import os
import re
import socket
import ssl
import subprocess
import urllib.request
from collections import defaultdict

from fleetcrew.stack import programs
from fleetcrew.stack.supervisor import free_port
from tests.support.processes import BIN, Process

_ENTRYPOINT = ["fleetcrew"]
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


def templates(objects):
    """Each workload's pod template, by its component."""
    found = [o["spec"]["template"] for o in objects if o["kind"] in ("Deployment", "StatefulSet")]
    return {t["metadata"]["labels"]["app.kubernetes.io/component"]: t for t in found}


class Pods:
    def __init__(self, objects, folder):
        self.objects = {(each["kind"], each["metadata"]["name"]): each for each in objects}
        self.ports = defaultdict(free_port)
        self._pods = {
            component: Pod(self, template, folder / component)
            for component, template in templates(objects).items()
        }

    def __getitem__(self, component):
        return self._pods[component]

    def __iter__(self):
        return iter(self._pods.values())

    def secret(self, name):
        data = self.objects["Secret", name]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def address(self, in_cluster):
        """Where `service.namespace.svc:port` leads, by the Service's selector and target port."""
        name, namespace, port = re.fullmatch(r"(.+)\.(.+)\.svc:(\d+)", in_cluster).groups()
        service = self.objects["Service", name]
        assert service["metadata"]["namespace"] == namespace
        selector = service["spec"]["selector"].items()
        [template] = [
            template
            for template in templates(self.objects.values()).values()
            if selector <= template["metadata"]["labels"].items()
        ]
        [target] = [p["targetPort"] for p in service["spec"]["ports"] if p["port"] == int(port)]
        return f"127.0.0.1:{self.port(template['spec']['containers'][0], target)}"

    def port(self, container, name):
        [number] = [port["containerPort"] for port in container["ports"] if port["name"] == name]
        return self.ports[number]


class Pod:
    def __init__(self, pods, template, folder):
        self._pods, self._folder, self.process = pods, folder, None
        [self._container] = template["spec"]["containers"]
        self.mounts = {
            mount["mountPath"]: folder / mount["name"] for mount in self._container["volumeMounts"]
        }
        for path in self.mounts.values():
            path.mkdir(parents=True)
        for volume in template["spec"].get("volumes", []):
            self._fill(folder / volume["name"], volume)
        self.variables = {each["name"]: self._value(each) for each in self._container["env"]}
        self.variables["PATH"] = f"{BIN}:{programs.from_conda_forge('valkey-server')}:{os.defpath}"
        if "/tmp" in self.mounts:
            self.variables["TMPDIR"] = str(self.mounts["/tmp"])

    def _here(self, text):
        places = {path: str(folder) for path, folder in self.mounts.items()}
        for port in self._container.get("ports", []):
            places[str(port["containerPort"])] = str(self._pods.ports[port["containerPort"]])
        places |= {"0.0.0.0": "127.0.0.1", "valkey-server -": "valkey-server - --bind 127.0.0.1"}
        names = "|".join(map(re.escape, places))
        return re.sub(
            rf"[\w.-]+\.svc:\d+|(?<![\w.-])(?:{names})(?![\w.-])",
            lambda found: places.get(found[0]) or self._pods.address(found[0]),
            text,
        )

    def _fill(self, folder, volume):
        files, source = {}, volume.get("configMap") or volume.get("secret") or {}
        if "configMap" in volume:
            data = self._pods.objects["ConfigMap", source["name"]]["data"]
            files = {name: self._here(text) for name, text in data.items()}
        elif "secret" in volume:
            files = self._pods.secret(source["secretName"])
        if "items" in source:
            files = {item["path"]: files[item["key"]] for item in source["items"]}
        for name, text in files.items():
            (folder / name).write_text(text)
            (folder / name).chmod(source["defaultMode"])

    def _value(self, variable):
        if "value" in variable:
            return self._here(variable["value"])
        reference = variable["valueFrom"]["secretKeyRef"]
        return self._pods.secret(reference["name"])[reference["key"]]

    def start(self):
        command = self._container.get("command", _ENTRYPOINT) + self._container.get("args", [])
        log_file = self._folder / "log"
        self.process = Process(map(self._here, command), log_file, self.variables, self._folder)
        return self.process

    def probes(self):
        """Whether each of its different probes passes."""
        assert self.process is None or self.process.is_alive, self.process.log
        checks = {
            repr(probe[kind]): (check, probe[kind])
            for probe in filter(None, map(self._container.get, _PROBES))
            for kind, check in (
                ("exec", self._runs),
                ("httpGet", self._gets),
                ("tcpSocket", self._connects),
            )
            if kind in probe
        }
        return [check(options) for check, options in checks.values()]

    def _runs(self, options):
        command = [self._here(part) for part in options["command"]]
        return subprocess.run(command, env=self.variables, capture_output=True).returncode == 0

    def _gets(self, options):
        port = self._pods.port(self._container, options["port"])
        url = f"{options['scheme'].lower()}://127.0.0.1:{port}{options['path']}"
        unverified = ssl.create_default_context()  # as the kubelet's
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        return _opens(lambda: urllib.request.urlopen(url, timeout=10, context=unverified))

    def _connects(self, options):
        port = self._pods.port(self._container, options["port"])
        return _opens(lambda: socket.create_connection(("127.0.0.1", port), timeout=10))


def _opens(connect):
    try:
        with connect():
            return True
    except OSError:
        return False
