"""Mounts the files from which the kubelet learns its machine."""

import subprocess
from pathlib import Path

_PAGE_KIB = {"hugepages-2Mi": 2048, "hugepages-1Gi": 1048576}
_ROOT = Path("/run/machine")


def mount(numa_nodes):
    for private in ("/run", "/var/lib", "/var/log"):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", private], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    _write_cpus(numa_nodes)
    _write_memory(numa_nodes)
    for name, real in {
        "cpu": "/sys/devices/system/cpu",
        "node": "/sys/devices/system/node",
        "hugepages": "/sys/kernel/mm/hugepages",
        "cpuinfo": "/proc/cpuinfo",
        "meminfo": "/proc/meminfo",
    }.items():
        subprocess.run(["mount", "--bind", _ROOT / name, real], check=True)


def _write(name, content):
    (_ROOT / name).parent.mkdir(parents=True, exist_ok=True)
    (_ROOT / name).write_text(f"{content}\n")


def _write_cpus(numa_nodes):
    described = []
    for numa in numa_nodes:
        folder, socket = f"node/node{numa['id']}", numa["socket"]
        _write(f"{folder}/distance", " ".join(map(str, numa["distances"])))
        for cpu, core in zip(numa["cpus"], numa["cores"], strict=True):
            _write(f"cpu/cpu{cpu}/topology/core_id", core)
            _write(f"cpu/cpu{cpu}/topology/physical_package_id", socket)
            (_ROOT / f"cpu/cpu{cpu}/cache").mkdir()
            (_ROOT / folder / f"cpu{cpu}").symlink_to(f"../../cpu/cpu{cpu}")
            described.append(
                f"processor\t: {cpu}\ncpu MHz\t\t: 2000.000\n"
                f"physical id\t: {socket}\ncore id\t\t: {core}\n"
            )
    _write("cpu/online", f"0-{len(described) - 1}")
    _write("cpuinfo", "\n".join(described))


def _write_memory(numa_nodes):
    for numa in numa_nodes:
        total = f"Node {numa['id']} MemTotal: {numa['bytes'] // 1024} kB"
        _write(f"node/node{numa['id']}/meminfo", total)
        _write_pages(f"node/node{numa['id']}/hugepages", [numa])
    _write_pages("hugepages", numa_nodes)
    kib = sum(numa["bytes"] for numa in numa_nodes) // 1024
    lines = {"MemTotal": kib, "MemFree": kib, "MemAvailable": kib, "SwapTotal": 0, "SwapFree": 0}
    _write("meminfo", "\n".join(f"{name}: {value} kB" for name, value in lines.items()))


def _write_pages(folder, numa_nodes):
    for name, kib in _PAGE_KIB.items():
        total = sum(numa["hugepages"].get(name, 0) for numa in numa_nodes)
        _write(f"{folder}/hugepages-{kib}kB/nr_hugepages", total // 1024 // kib)
