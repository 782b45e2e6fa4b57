"""Two pod templates count as the same exactly if a real API server stores them alike."""

import itertools

from fleetcrew.kube import revisions

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
OF_CONTAINERS = [
    *({"image": image} for image in ("a", "a:latest", "host:5000/a", "a@sha256:" + "0" * 64)),
    *({"imagePullPolicy": policy} for policy in ("Always", "IfNotPresent", "")),
    *({"resources": {"requests": {"cpu": cpu}}} for cpu in (0.5, "500m", 1, "0", "0.0001", "1m")),
    {"resources": {"limits": {"memory": "1024Mi"}}},
    {"resources": {"limits": {"memory": "1Gi"}, "requests": None}},
    {"resources": {}, "env": [], "args": None, "stdin": False, "workingDir": ""},
    *({"args": args} for args in (["a", ""], ["a"], ["", "a"])),
    *({"env": [{"name": "A", **more}]} for more in ({}, {"value": ""}, {"value": "Always"})),
    {"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]},
    {"env": [{"name": "A", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]},
    *({"envFrom": [{"secretRef": {"name": "a", **m}}]} for m in ({}, {"optional": False})),
    *({"ports": [{"containerPort": 80, **m}]} for m in ({}, {"protocol": "TCP"}, {"hostPort": 80})),
    {"livenessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 0}},
    {"livenessProbe": {"httpGet": {"port": 80, "path": "/"}, "periodSeconds": 10}},
    {"livenessProbe": {"httpGet": {"port": 80}, "periodSeconds": 5}},
    {"readinessProbe": {"grpc": {"port": 80}}},
    {"lifecycle": {"preStop": {"httpGet": {"port": 80}}}},
    *({"securityContext": each} for each in ({}, {"runAsUser": 0}, {"privileged": False})),
    {"securityContext": {"capabilities": {"drop": ["ALL"]}, "procMount": "Default"}},
]
VOLUMES = [
    {},
    {"emptyDir": {}},
    {"emptyDir": {"sizeLimit": "1024Mi"}},
    *({"configMap": {"name": "a", **m}} for m in ({}, {"defaultMode": 420}, {"defaultMode": 0})),
    {"secret": {"secretName": "a"}},
    {"hostPath": {"path": "/"}},
    {"hostPath": {"path": "/", "type": "Directory"}},
    {"persistentVolumeClaim": {"claimName": "a", "readOnly": False}},
    {"ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
    {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
    {"downwardAPI": {"items": [{"path": "a", "fieldRef": {"fieldPath": "metadata.name"}}]}},
]
OF_PODS = [
    {},
    {"nodeSelector": {}, "tolerations": [], "hostNetwork": False, "securityContext": {}},
    {"affinity": {}},
    {"nodeSelector": {"protocol": "TCP"}},
    {"nodeSelector": {"a": ""}},
    *({key: "a"} for key in ("serviceAccount", "serviceAccountName", "priorityClassName")),
    *({"terminationGracePeriodSeconds": seconds} for seconds in (0, 30)),
    *({"enableServiceLinks": value} for value in (True, False)),
    {"automountServiceAccountToken": False},
    {"tolerations": [{"operator": "Exists"}]},
    *(
        {"initContainers": [{"name": "i", "image": "a", **m}]}
        for m in ({}, {"restartPolicy": "Always"})
    ),
    *({"volumes": [{"name": "a", **each}]} for each in VOLUMES),
]


def template(container, pod):
    containers = [{"name": "a", "image": "a:1", **container}]
    return {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers, **pod}}


def test_every_pair_of_templates_is_judged_as_the_api_server_stores_them(kube):
    def stored(written):
        spec = {"selector": {"matchLabels": {"a": "b"}}, "template": written}
        path = "/apis/apps/v1/namespaces/default/deployments?dryRun=All"
        return kube.call("POST", path, {"metadata": {"name": "a"}, "spec": spec})["spec"][
            "template"
        ]

    written = [template(each, {}) for each in OF_CONTAINERS] + [template({}, p) for p in OF_PODS]
    pairs = itertools.product([(each, stored(each)) for each in written], repeat=2)

    wrong = [
        (new["spec"], old["spec"])
        for (new, as_stored), (old, present) in pairs
        if revisions.are_same(new, present) != (as_stored == present)
    ]

    assert wrong == []
