"""Karpenter's EC2NodeClasses, as far as they decide how much a node holds."""

from fleetcrew.errors import quoted, within
from fleetcrew.kube import resources
from fleetcrew.kube.values import ApiType, Object, Value

EC2_NODE_CLASS = ApiType(
    "karpenter.k8s.aws", "v1", "EC2NodeClass", "ec2nodeclasses", namespaced=False
)


class _Kubelet(Value, frozen=True):
    max_pods: int | None = None
    pods_per_core: int | None = None


class _Ebs(Value, frozen=True):
    volume_size: str | int | None = None


class _Device(Value, frozen=True):
    device_name: str = ""
    root_volume: bool = False
    ebs: _Ebs = _Ebs()


class _ImageTerm(Value, frozen=True):
    alias: str = ""


class _Spec(Value, frozen=True):
    kubelet: _Kubelet = _Kubelet()
    block_device_mappings: tuple[_Device, ...] = ()
    ami_family: str = ""
    ami_selector_terms: tuple[_ImageTerm, ...] = ()
    instance_store_policy: str = ""


class NodeClass(Object, frozen=True):
    spec: _Spec = _Spec()

    def max_pods(self, default: int, millicores: int) -> int:
        kubelet = self.spec.kubelet
        most = default if kubelet.max_pods is None else kubelet.max_pods
        if kubelet.pods_per_core and not self._is_bottlerocket:  # it has no such setting
            return min(most, kubelet.pods_per_core * millicores // 1000)
        return most

    def disk_bytes(self) -> int | None:
        """Of the volume that pods write to. Bottlerocket keeps them on its second one."""
        usual = ("/dev/xvdb",) if self._is_bottlerocket else ("/dev/xvda", "/dev/sda1")
        devices = self.spec.block_device_mappings
        found = [each for each in devices if each.root_volume]
        found += [each for each in devices if each.device_name in usual]
        found += () if self._is_bottlerocket else devices[-1:]
        if not found or (size := found[0].ebs.volume_size) is None:
            return None
        with within(f"EC2NodeClass {quoted(self.name)}: volumeSize"):
            return resources.amounts_of({"ephemeral-storage": size})["ephemeral-storage"]

    @property
    def _is_bottlerocket(self) -> bool:
        named = [self.spec.ami_family, *(term.alias for term in self.spec.ami_selector_terms)]
        return any(name.lower().startswith("bottlerocket") for name in named)
