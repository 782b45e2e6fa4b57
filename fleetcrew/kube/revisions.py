"""Whether a pod template that is applied starts a new revision of the one that is stored."""

from typing import Any

from fleetcrew.errors import JobError
from fleetcrew.kube import resources

# What the API server writes where a manifest says nothing.
_DEFAULTS: dict[str, object] = {
    "apiVersion": "v1",
    "defaultMode": 0o644,
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "periodSeconds": 10,
    "protocol": "TCP",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeMode": "Filesystem",
}
_DEFAULTS_WITHIN: dict[str, dict[str, object]] = {
    "httpGet": {"path": "/"},
    "spec": {"restartPolicy": "Always", "securityContext": {}},
}
# What `kubectl rollout restart` and the API server add, and a later apply leaves alone.
_ADDED = (
    "kubectl.kubernetes.io/restartedAt",
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)
_QUANTITIES = ("requests", "limits", "overhead", "sizeLimit", "divisor")
_MAPS = ("labels", "annotations", "matchLabels", "nodeSelector", "volumeAttributes")
# The API server leaves out most zeros, but for these a zero is not the same as nothing.
_ZERO_COUNTS = (
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "defaultMode",
    "enableServiceLinks",
    "fsGroup",
    "hostUsers",
    "optional",
    "privileged",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "shareProcessNamespace",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
)
_EMPTY_COUNTS = ("affinity", "labelSelector", "namespaceSelector", "securityContext")


def are_same(written: dict[str, Any], stored: dict[str, Any]) -> bool:
    return bool(_normal(written) == _normal(stored))


def is_within(written: dict[str, Any], stored: dict[str, Any]) -> bool:
    """The stored one may have further fields, such as those that a webhook has added."""
    return _is_within(_normal(written), _normal(stored))


def _is_within(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return all(any(_is_within(each, other) for other in whole) for each in part)
    return bool(part == whole)


def _normal(value: Any, key: str = "") -> Any:
    """Without all that says the same as its absence."""
    if key in _QUANTITIES:
        return _amounts(value)
    if isinstance(value, list):
        return [_normal(each) for each in value]
    if not isinstance(value, dict):
        return value
    if key in _MAPS:
        return {name: text or "" for name, text in value.items() if name not in _ADDED}
    parts = {name: _normal(part, name) for name, part in value.items()}
    if "serviceAccount" in parts:
        older = parts.pop("serviceAccount")
        parts["serviceAccountName"] = parts.get("serviceAccountName") or older
    defaults = _DEFAULTS | _DEFAULTS_WITHIN.get(key, {})
    defaults["imagePullPolicy"] = _pull_policy(str(value.get("image", "")))
    return {
        name: part
        for name, part in parts.items()
        if _says_something(name, part) and part != defaults.get(name)
    }


def _says_something(name: str, part: Any) -> bool:
    return bool(part) or (part is not None and name in (*_ZERO_COUNTS, *_EMPTY_COUNTS))


def _amounts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _amounts(each) for name, each in value.items()}
    try:
        return resources.stored("", value).nanos
    except JobError:
        return value


def _pull_policy(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"
