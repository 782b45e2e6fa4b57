function describe(object, name)
  local spec = at(object, "spec")
  local hash = "rollouts-pod-template-hash"
  add({
    name = "pods",
    replicas = count(spec, "replicas", 1),
    template = not spec.workloadRef and template_in(spec, "template") or nil,
    newLabels = { hash },
    selector = { [hash] = ".*" },
    owner = "ReplicaSet/" .. exactly(name) .. "-[^-]+",
    podsPerScale = 1,
  })
  if (at(spec, "workloadRef").scaleDown or "never") ~= "never" then
    warn("scales down the workload that it refers to, whose replicas are still counted.")
  end
  local canary = at(spec, "strategy", "canary")
  if canary.trafficRouting and not canary.dynamicStableScale then
    warn("keeps all its stable pods during a canary, and room for both revisions is not counted.")
  end
  for _, step in ipairs(each(canary, "steps")) do
    if step.experiment then warn("runs an experiment, whose pods are not counted.") end
  end
  for _, strategy in ipairs({ canary, at(spec, "strategy", "blueGreen") }) do
    if at(strategy, "antiAffinity").requiredDuringSchedulingIgnoredDuringExecution then
      warn("keeps its revisions on different nodes, which is not counted.")
    end
  end
end
