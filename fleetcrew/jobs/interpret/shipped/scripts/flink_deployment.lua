local MAIN = "flink-main-container"
local POWERS = { [""] = 0, b = 0, k = 10, m = 20, g = 30, t = 40 }
-- What the configuration in Flink's images gives each process.
local USUAL_MEMORY = { jobmanager = "1600m", taskmanager = "1728m" }

-- The configuration may be written with dotted keys or as nested mappings.
local function flattened(conf, prefix, found)
  for key, value in pairs(conf) do
    if type(value) == "table" then
      flattened(value, prefix .. key .. ".", found)
    else
      found[prefix .. key] = value
    end
  end
  return found
end

-- Flink's own binary units come first, so 2048m is 2 GiB. Any other text is a quantity.
local function bytes(text)
  local digits, unit = string.match(string.lower(tostring(text)), "^%s*(%d+)%s*(%a*)%s*$")
  local is_flinks = digits and (#unit < 2 or string.match(unit, "^%ab$") or string.match(unit, "bytes$"))
  local power = is_flinks and POWERS[string.sub(unit, 1, 1)]
  if power then return tonumber(digits) * 2 ^ power end
  local is_quantity, amount = pcall(kube.getResourceQuantity, tostring(text))
  if not is_quantity then refuse("memory", "a size such as 2048m or 2Gi", text) end
  return amount
end

local function position_of(items, name)
  for index, item in ipairs(items) do
    if type(item) == "table" and item.name == name then return index end
  end
  return #items + 1
end

-- The operator merges lists by position, unless it is told to go by name.
local function merged(base, over, by_name)
  if type(base) ~= "table" or type(over) ~= "table" then return copy(over) end
  for key, value in pairs(over) do
    local is_named = by_name and type(key) == "number" and type(value) == "table" and value.name
    local place = is_named and position_of(base, value.name) or key
    base[place] = merged(base[place], value, by_name)
  end
  return base
end

local function size_container(container, own, role, conf, usual_cpu)
  local prefix, resource = "kubernetes." .. role .. ".", at(own, "resource")
  local cpu = resource.cpu or conf[prefix .. "cpu.amount"] or conf[prefix .. "cpu"]
  local memory = resource.memory or conf[role .. ".memory.process.size"]
  if not (memory or own.resources) then
    warn("names no memory for its " .. role .. ", so " .. USUAL_MEMORY[role] .. " is assumed.")
  end
  local millicores = number(cpu, "cpu", usual_cpu) * 1000
  local mebibytes = math.floor(bytes(memory or USUAL_MEMORY[role]) / 2 ^ 20)
  local function amounts(cpu_factor, memory_factor)
    return {
      cpu = string.format("%dm", math.floor(millicores * cpu_factor + 0.5)),
      memory = string.format("%dMi", math.floor(mebibytes * memory_factor)),
      ["ephemeral-storage"] = resource.ephemeralStorage,
    }
  end
  local function factor(name)
    return number(conf[prefix .. name .. ".limit-factor"], name .. ".limit-factor", 1)
  end
  local requests = made(container, "resources", "requests")
  local limits = made(container, "resources", "limits")
  put(requests, amounts(1, 1))
  put(limits, amounts(factor("cpu"), factor("memory")))
  put(put(requests, at(own, "resources", "limits")), at(own, "resources", "requests"))
  put(put(limits, at(own, "resources", "requests")), at(own, "resources", "limits"))
end

local function task_managers(spec, conf, slots)
  local given = count(at(spec, "taskManager"), "replicas")
  if not spec.job and spec.mode ~= "standalone" then
    warn("is a session cluster, and the task managers that its jobs start are not counted.")
    return 0, true
  end
  local parallelism = count(at(spec, "job"), "parallelism", 0)
  if parallelism == 0 then parallelism = count(conf, "parallelism.default", 1) end
  local scaled = conf["job.autoscaler.enabled"] or conf["kubernetes.operator.job.autoscaler.enabled"]
  local is_elastic = tostring(scaled) == "true"
  if is_elastic then warn("has an autoscaler, and the task managers that it may add are not counted.") end
  return given or math.ceil(parallelism / slots), is_elastic
end

function describe(object, name)
  local spec = at(object, "spec")
  local conf = flattened(at(spec, "flinkConfiguration"), "", {})
  local slots = count(conf, "taskmanager.numberOfTaskSlots", 1)
  if slots == 0 then refuse("taskmanager.numberOfTaskSlots", "at least 1", slots) end
  local by_name = tostring(conf["kubernetes.operator.pod-template.merge-arrays-by-name"]) == "true"
  local mode = spec.mode == "standalone" and "standalone" or "native"

  local function add_role(key, usual_cpu, replicas, is_elastic)
    local own, role = at(spec, key), string.lower(key)
    local template = merged(copy(at(spec, "podTemplate")), at(own, "podTemplate"), by_name)
    local containers = made(template, "spec", "containers")
    local main = position_of(containers, MAIN)
    containers[main] = containers[main] or { name = MAIN }
    size_container(containers[main], own, role, conf, usual_cpu)
    local selector = tostring(conf["kubernetes." .. role .. ".node-selector"] or "")
    for label, value in string.gmatch(selector, "([^:,%s]+)%s*:%s*([^,%s]*)") do
      made(template, "spec", "nodeSelector")[label] = value
    end
    if conf["kubernetes." .. role .. ".tolerations"] or conf["external-resources"] then
      warn("has tolerations or external resources in its configuration, which are not counted.")
    end
    local labels = { app = name, component = role, type = "flink-" .. mode .. "-kubernetes" }
    add({ name = role, replicas = replicas, template = template, labels = labels, isElastic = is_elastic })
  end
  local managers = count(conf, "kubernetes.jobmanager.replicas", 1)
  add_role("jobManager", 1, count(at(spec, "jobManager"), "replicas", managers), false)
  add_role("taskManager", slots, task_managers(spec, conf, slots))
  warn_if_suspended(at(spec, "job").state == "suspended")
end
