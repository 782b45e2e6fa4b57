local PREFIX = "leaderworkerset.sigs.k8s.io/"

function describe(object, name)
  local spec = at(object, "spec")
  local group = at(spec, "leaderWorkerTemplate")
  local groups, size = count(spec, "replicas", 1), count(group, "size", 1)
  if size == 0 then refuse("size", "at least 1", size) end
  add({
    name = "leader",
    replicas = groups,
    template = template_in(group, group.leaderTemplate and "leaderTemplate" or "workerTemplate"),
    labels = { [PREFIX .. "name"] = name, [PREFIX .. "worker-index"] = "0" },
    indexLabels = { PREFIX .. "group-index" },
    claimTemplates = group.volumeClaimTemplates,
    podsPerScale = 1,
  })
  add({
    name = "worker",
    replicas = groups * (size - 1),
    template = template_in(group, "workerTemplate"),
    labels = { [PREFIX .. "name"] = name },
    newLabels = { PREFIX .. "worker-index" },
    selector = { [PREFIX .. "name"] = exactly(name), [PREFIX .. "worker-index"] = "[1-9][0-9]*" },
    claimTemplates = group.volumeClaimTemplates,
    podsPerScale = size - 1,
  })
  local annotations = at(object, "metadata", "annotations")
  for _, key in ipairs({ "exclusive-topology", "subgroup-exclusive-topology" }) do
    local domain = annotations[PREFIX .. key]
    if domain then
      warn("gives each group its own " .. domain .. ", which is not counted: fewer may run.")
    end
  end
end
