# Tells fleetcrew of new pods and nodes. Put in your gateway, cluster and trigger token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: fleetcrew
webhooks:
  - name: triggers.fleetcrew.io
    clientConfig:
      url: https://fleetcrew.example:8080/v1/hooks/admission/east/TOKEN
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore # with Fail, no pod could be created while fleetcrew is down
    timeoutSeconds: 1
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, fleetcrew]}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE, DELETE]}
