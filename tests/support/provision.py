"""Catalogs and pools."""

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def instance_type(name, cpu, price, gibibytes=64, zones="a", **more):
    def offering(zone):
        labels = {ZONE: zone, "karpenter.sh/capacity-type": "on-demand"}
        requirements = [{"key": k, "operator": "In", "values": [v]} for k, v in labels.items()]
        return {"Price": price, "Requirements": requirements}

    return {
        "name": name,
        "resources": {"cpu": str(cpu), "memory": f"{gibibytes}Gi", **more},
        "overhead": {},
        "offerings": [offering(zone) for zone in zones],
    }


def pool(name="main", **spec):
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": spec,
    }
