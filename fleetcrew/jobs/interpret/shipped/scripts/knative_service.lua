local SCALING, QUEUE = "autoscaling.knative.dev/", "queue.sidecar.serving.knative.dev/"

local function queue_proxy(annotations)
  local resources = { requests = { cpu = "25m" }, limits = {} }
  for _, name in ipairs({ "cpu", "memory", "ephemeral-storage" }) do
    local prefix = QUEUE .. name .. "-resource-"
    resources.requests[name] = annotations[prefix .. "request"] or resources.requests[name]
    resources.limits[name] = annotations[prefix .. "limit"]
  end
  if annotations[QUEUE .. "resource-percentage"] or annotations[QUEUE .. "resourcePercentage"] then
    warn("sizes its queue proxy by a percentage, which is not counted.")
  end
  return { name = "queue-proxy", resources = resources }
end

function describe(object, name)
  local template = template_in(at(object, "spec"), "template")
  local annotations = at(template, "metadata", "annotations")
  local function scale(bound, absent)
    local older = count(annotations, SCALING .. bound .. "Scale", absent)
    return count(annotations, SCALING .. bound .. "-scale", older)
  end
  -- A new revision must reach its initial scale once, even if it then scales to zero.
  local replicas, most = math.max(scale("min", 0), scale("initial", 1)), scale("max", 0)
  if most > 0 then replicas = math.min(replicas, most) end
  append(template, "containers", queue_proxy(annotations))
  add({
    name = "pods",
    replicas = replicas,
    template = template,
    labels = { ["serving.knative.dev/service"] = name, ["serving.knative.dev/configuration"] = name },
    newLabels = { "serving.knative.dev/revision", "pod-template-hash" },
    isElastic = true,
  })
  warn("starts a new revision beside the old one, and room for both is not counted.")
  if most ~= replicas or most == 0 then
    warn("scales with its traffic, and the pods that it may add are not counted.")
  end
end
