local PREFIX = "training.kubeflow.org/"

function describe(object, name)
  local spec = at(object, "spec")
  local roles = at(spec, "pytorchReplicaSpecs")
  for key in pairs(roles) do
    local role, template = string.lower(key), template_in(at(roles, key), "template")
    if role == "worker" and roles.Master then
      local requests, limits = { cpu = "50m", memory = "10Mi" }, { cpu = "100m", memory = "20Mi" }
      local resources = { requests = requests, limits = limits }
      append(template, "initContainers", { name = "init-pytorch", resources = resources })
    end
    add({
      name = role,
      replicas = count(roles[key], "replicas", 1),
      template = template,
      labels = {
        [PREFIX .. "job-name"] = name,
        [PREFIX .. "operator-name"] = "pytorchjob-controller",
        [PREFIX .. "replica-type"] = role,
      },
      indexLabels = { PREFIX .. "replica-index" },
      podsPerScale = role == "worker" and 1 or 0,
    })
  end
  if #components == 0 then error("pytorchReplicaSpecs: is empty; check its indentation", 0) end
  if spec.elasticPolicy then warn("is elastic, and the workers that it may add are not counted.") end
  if at(spec, "runPolicy").schedulingPolicy then warn_of_gang("a batch scheduler") end
  warn_if_suspended(at(spec, "runPolicy").suspend)
end
