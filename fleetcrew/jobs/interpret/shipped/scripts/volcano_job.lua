function describe(object, name)
  local spec = at(object, "spec")
  local scheduler = spec.schedulerName or "volcano"
  for index, task in ipairs(each(spec, "tasks")) do
    local template = template_in(task, "template")
    local own = tostring(task.name or "default" .. (index - 1))
    if template.spec.schedulerName == scheduler then template.spec.schedulerName = nil end
    template.spec.priorityClassName = template.spec.priorityClassName or spec.priorityClassName
    for position, volume in ipairs(each(spec, "volumes")) do
      if volume.volumeClaim then
        warn("makes claims, which are not counted.")
      elseif volume.volumeClaimName then
        local claim = { claimName = volume.volumeClaimName }
        append(template, "volumes", { name = "job-" .. position, persistentVolumeClaim = claim })
      end
    end
    add({
      name = own,
      replicas = count(task, "replicas", 0),
      template = template,
      labels = { ["volcano.sh/job-name"] = name, ["volcano.sh/task-spec"] = own },
      indexLabels = { "volcano.sh/task-index" },
    })
  end
  if #components == 0 then error("tasks: is empty; check its indentation", 0) end
  if scheduler ~= "default-scheduler" then warn_of_gang(scheduler) end
end
