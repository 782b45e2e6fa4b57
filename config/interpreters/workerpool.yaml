# For a made-up kind with a pod template. config/examples/workerpool.yaml is one of its objects.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: workerpool
spec:
  target: {apiVersion: compute.example/v1, kind: WorkerPool}
  customizations:
    replicaResource:
      luaScript: |
        local kube = require("kube")

        function GetReplicas(pool)
          return pool.spec.workers or 1, kube.accuratePodRequirements(pool.spec.template)
        end
    replicaRevision:
      luaScript: |
        function ReviseReplica(pool, workers)
          pool.spec.workers = workers
          return pool
        end
    retention:
      luaScript: |
        -- Each member cluster assigns its own queue.
        function Retain(desired, observed)
          desired.spec.queue = observed.spec.queue or desired.spec.queue
          return desired
        end
    statusAggregation:
      luaScript: |
        function AggregateStatus(pool, members)
          local ready = 0
          for _, member in ipairs(members or {}) do
            ready = ready + (member.status and member.status.readyWorkers or 0)
          end
          pool.status = pool.status or {}
          pool.status.readyWorkers = ready
          return pool
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(pool)
          local ready = pool.status and pool.status.readyWorkers or 0
          return ready >= (pool.spec.workers or 1)
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")

        function GetDependencies(pool)
          return kube.getPodDependencies(pool.spec.template, pool.metadata.namespace) or {}
        end
