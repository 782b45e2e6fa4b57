-- KubeRay names the cluster of a RayJob or RayService after it, with five random characters.
local GENERATED = "(-raycluster)?-[bcdfghjklmnpqrstvwxz2456789]{5}"

local function fixed(name, cpu, memory)
  local amounts = { cpu = cpu, memory = memory }
  return { name = name, resources = { requests = amounts, limits = copy(amounts) } }
end

local function submitter()
  local requests, limits = { cpu = "500m", memory = "200Mi" }, { cpu = "1", memory = "1Gi" }
  return { name = "ray-job-submitter", resources = { requests = requests, limits = limits } }
end

local function add_cluster(spec, name, suffix)
  local function add_group(role, group, replicas, template)
    local cluster, is_generated = "ray.io/cluster", suffix ~= ""
    return add({
      name = role == "head" and role or "worker-" .. group,
      replicas = replicas,
      template = template,
      labels = {
        [cluster] = not is_generated and name or nil,
        ["ray.io/node-type"] = role,
        ["ray.io/group"] = group,
        ["ray.io/is-ray-node"] = "yes",
        ["app.kubernetes.io/created-by"] = "kuberay-operator",
      },
      newLabels = is_generated and { cluster } or nil,
      selector = {
        [cluster] = exactly(name) .. suffix,
        ["ray.io/node-type"] = role,
        ["ray.io/group"] = role == "worker" and exactly(group) or nil,
      },
      isElastic = role == "worker" and spec.enableInTreeAutoscaling == true,
    })
  end

  local head = template_in(at(spec, "headGroupSpec"), "template")
  if spec.enableInTreeAutoscaling then
    local autoscaler = fixed("autoscaler", "500m", "512Mi")
    autoscaler.resources = at(spec, "autoscalerOptions").resources or autoscaler.resources
    append(head, "containers", autoscaler)
    warn("has Ray's autoscaler, and the workers that it may add are not counted.")
  end
  add_group("head", "headgroup", 1, head)
  for index, group in ipairs(each(spec, "workerGroupSpecs")) do
    local wanted = math.max(count(group, "replicas", 0), count(group, "minReplicas", 0))
    wanted = group.suspend and 0 or math.min(wanted, count(group, "maxReplicas", wanted))
    local template = template_in(group, "template")
    append(template, "initContainers", fixed("wait-gcs-ready", "200m", "256Mi"))
    local pods = wanted * count(group, "numOfHosts", 1)
    add_group("worker", tostring(group.groupName or index), pods, template)
  end
  return head
end

local function add_job(spec, name)
  local mode = spec.submissionMode or "K8sJobMode"
  if at(spec, "clusterSelector")["ray.io/cluster"] then
    warn("runs on a RayCluster that exists, whose pods are not counted for it.")
  else
    local head = add_cluster(at(spec, "rayClusterSpec"), name, GENERATED)
    if mode == "SidecarMode" then append(head, "containers", submitter()) end
  end
  if mode == "K8sJobMode" then
    add({
      name = "submitter",
      replicas = 1,
      template = spec.submitterPodTemplate and template_in(spec, "submitterPodTemplate")
        or { spec = { containers = { submitter() } } },
      labels = { ["job-name"] = name, ["batch.kubernetes.io/job-name"] = name },
      selector = {},
      owner = "Job/" .. exactly(name),
    })
  end
end

function describe(object, name)
  local spec, labels = at(object, "spec"), at(object, "metadata", "labels")
  if object.kind == "RayJob" then
    add_job(spec, name)
  elseif object.kind == "RayService" then
    add_cluster(at(spec, "rayClusterConfig"), name, GENERATED)
    warn("starts a second cluster for an upgrade, and room for both in full is not counted.")
  else
    add_cluster(spec, name, "")
  end
  warn_if_suspended(spec.suspend)
  if labels["ray.io/scheduler-name"] or labels["ray.io/gang-scheduling-enabled"] then
    warn_of_gang(labels["ray.io/scheduler-name"] or "a batch scheduler")
  end
end
