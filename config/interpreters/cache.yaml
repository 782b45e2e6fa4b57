# For a made-up kind that gives sizes in place of a pod template, and has two components.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: cache
spec:
  target: {apiVersion: storage.example/v1, kind: Cache}
  customizations:
    componentResource:
      luaScript: |
        local kube = require("kube")

        function GetComponents(cache)
          local shard = {memory = kube.resourceAdd(cache.spec.shardSize, "256Mi")}
          return {
            {name = "shard", replicas = cache.spec.shards, replicaRequirements = {resourceRequest = shard}},
            {name = "router", replicas = 2, replicaRequirements = {resourceRequest = {cpu = "500m"}}},
          }
        end
    retention:
      luaScript: |
        -- Each member cluster assigns its own endpoint.
        function Retain(desired, observed)
          desired.spec.endpoint = observed.spec.endpoint
          return desired
        end
    statusReflection:
      luaScript: |
        function ReflectStatus(cache)
          return {used = cache.status and cache.status.used}
        end
    statusAggregation:
      luaScript: |
        local kube = require("kube")

        function AggregateStatus(cache, members)
          local used = "0"
          for _, member in ipairs(members or {}) do
            used = kube.resourceAdd(used, member.status and member.status.used)
          end
          cache.status = {used = used}
          return cache
        end
