"""Seeded machines and pods."""

from dataclasses import dataclass

GIB = 2**30
DEVICE, PAGES = "example.com/gpu", "hugepages-1Gi"
_POLICIES = ("restricted", "best-effort", "single-numa-node", "none")


@dataclass
class Numa:
    id: int
    socket: int
    distances: list[int]
    cpus: list[int]
    cores: list[int]
    bytes: int
    hugepages: dict[str, int]
    devices: list[str]


@dataclass
class Machine:
    policy: str
    scope: str
    has_smt: bool
    numa_nodes: list[Numa]
    reserved_cpus: list[int]
    reserved_bytes: int = GIB
    device: str = DEVICE

    def allocatable(self, numa):
        reserved = 0 if numa.id else self.reserved_bytes
        return {
            "cpu": len({*numa.cpus} - {*self.reserved_cpus}),
            "memory": numa.bytes - numa.hugepages[PAGES] - reserved,
            PAGES: numa.hugepages[PAGES],
            DEVICE: len(numa.devices),
        }


def machine(seed, random):
    """Any 12 seeds in a row give every policy on every size."""
    count, cpus = (2, 4, 8)[seed % 3], random.choice([4, 6, 8])
    per_socket = random.choice([each for each in (1, 2, 4) if each <= count])
    threads = 2 if seed % 5 == 4 else 1

    def distance(one, other):
        return 10 if one == other else 12 if one // per_socket == other // per_socket else 21

    numa_nodes = [
        Numa(
            id=n,
            socket=n // per_socket,
            distances=[distance(n, other) for other in range(count)],
            cpus=list(range(n * cpus, (n + 1) * cpus)),
            cores=[cpu // threads for cpu in range(n * cpus, (n + 1) * cpus)],
            bytes=16 * GIB,
            hugepages={PAGES: random.choice([0, 2, 4]) * GIB},
            devices=[f"gpu-{n}-{each}" for each in range(random.randint(0 if n else 1, 2))],
        )
        for n in range(count)
    ]
    reserved = sorted({0, random.randrange(count) * cpus})
    scope = random.choice(["container", "pod"])
    return Machine(_POLICIES[seed % 4], scope, threads > 1, numa_nodes, reserved)


def pod(name, machine, random):
    inits = random.choice([[], [], [], ["init"], ["init"], ["sidecar"], ["sidecar", "init"]])
    apps = random.choice([["app"], ["app"], ["app", "helper"]])
    # The kubelet's merge tries every combination of hints, which on 8 NUMA nodes takes minutes.
    is_plain = len(machine.numa_nodes) == 8 and machine.policy in ("restricted", "best-effort")
    # Within a wider affinity it picks devices at random, and a later container's verdict with them.
    is_certain = machine.policy == "single-numa-node" or machine.scope == "pod"
    device_users = [*inits, *apps] if is_certain else [random.choice([*inits, *apps])]
    is_burstable = random.random() < 0.1

    def container(name):
        limits = _limits(len(machine.numa_nodes[0].cpus), random)
        if not is_plain and random.random() < 0.2:
            limits[PAGES] = f"{random.choice([1, 1, 2, 3])}Gi"
        if not is_plain and name in device_users and random.random() < 0.25:
            limits[DEVICE] = str(random.choice([0, 1, 1, 1, 2]))
        requests = limits | ({"cpu": "100m"} if is_burstable else {})
        policy = {"restartPolicy": "Always"} if name == "sidecar" else {}
        return {"name": name, "resources": {"limits": limits, "requests": requests}, **policy}

    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "uid": name},
        "spec": {
            "initContainers": [container(each) for each in inits],
            "containers": [container(each) for each in apps],
        },
    }


def _limits(cpus_per_numa, random):
    cpu = random.choice(["500m", 1, 1, 2, 2, 3, cpus_per_numa, cpus_per_numa + 2])
    gib = 1.1 if random.random() < 0.02 else random.choice([1, 1, 2, 2, 4, 6, 9, 18])
    return {"cpu": str(cpu), "memory": f"{gib}Gi"}
