local PREFIX, EXCLUSIVE = "jobset.sigs.k8s.io/", "alpha.jobset.sigs.k8s.io/exclusive-topology"

function describe(object, name)
  local spec = at(object, "spec")
  for index, replicated in ipairs(each(spec, "replicatedJobs")) do
    local job, own = at(replicated, "template", "spec"), tostring(replicated.name or index)
    local at_once = count(job, "parallelism", 1)
    at_once = math.min(at_once, count(job, "completions", at_once))
    add({
      name = own,
      replicas = count(replicated, "replicas", 1) * at_once,
      template = template_in(job, "template"),
      labels = { [PREFIX .. "jobset-name"] = name, [PREFIX .. "replicatedjob-name"] = own },
    })
    local domain = at(replicated, "template", "metadata", "annotations")[EXCLUSIVE]
      or at(object, "metadata", "annotations")[EXCLUSIVE]
    if domain then
      warn("gives each Job its own " .. domain .. ", which is not counted: fewer may run.")
    end
    for _, earlier in ipairs(each(replicated, "dependsOn")) do
      if earlier.status == "Complete" then
        warn("runs some Jobs after others have ended. They are counted as if all ran at once.")
      end
    end
  end
  if #components == 0 then error("replicatedJobs: is empty; check its indentation", 0) end
  if spec.volumeClaimPolicies then warn("makes claims, which are not counted.") end
  warn_if_suspended(spec.suspend)
end
