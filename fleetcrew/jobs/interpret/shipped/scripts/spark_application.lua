-- Spark's units are all binary, and a bare number is in MiB unless a setting says otherwise.
local MEBIBYTES = { b = 2 ^ -20, k = 2 ^ -10, m = 1, g = 2 ^ 10, t = 2 ^ 20, p = 2 ^ 30 }
local POD_FIELDS = { "affinity", "hostNetwork", "priorityClassName", "schedulerName" }

local function mebibytes(text, key, bare)
  if text == nil then return nil end
  local digits, unit = string.match(string.lower(tostring(text)), "^%s*(%d+)(%a?)i?b?%s*$")
  local size = digits and MEBIBYTES[unit == "" and (bare or "m") or unit]
  if not size then refuse(key, "a size such as 512m or 2g", text) end
  return math.floor(tonumber(digits) * size)
end

local function is_on(value)
  return string.lower(tostring(value)) == "true"
end

local function memory_of(spec, role)
  local own, conf, prefix = at(spec, role), at(spec, "sparkConf"), "spark." .. role .. "."
  local function size(key)
    return mebibytes(own[key] or conf[prefix .. key], role .. "." .. key)
  end
  local factor = conf[prefix .. "memoryOverheadFactor"]
    or spec.memoryOverheadFactor
    or conf["spark.kubernetes.memoryOverheadFactor"]
  local is_jvm = spec.type ~= "Python" and spec.type ~= "R"
  factor = number(factor, "memoryOverheadFactor", is_jvm and 0.1 or 0.4)
  local heap, least = size("memory") or 1024, size("minMemoryOverhead") or 384
  local total = heap + (size("memoryOverhead") or math.max(math.floor(heap * factor), least))
  if role == "executor" and spec.type == "Python" then
    total = total + (size("pyspark.memory") or 0)
  end
  if role == "executor" and is_on(conf["spark.memory.offHeap.enabled"]) then
    total = total + (mebibytes(conf["spark.memory.offHeap.size"], "offHeap.size", "b") or 0)
  end
  return string.format("%dMi", total)
end

local function size_container(container, spec, role)
  local own, conf = at(spec, role), at(spec, "sparkConf")
  local prefix, memory = "spark.kubernetes." .. role .. ".", memory_of(spec, role)
  local cores = own.cores or conf["spark." .. role .. ".cores"] or 1
  local cpu = own.coreRequest or conf[prefix .. "request.cores"] or cores
  put(made(container, "resources", "requests"), { cpu = cpu, memory = memory })
  local limits = made(container, "resources", "limits")
  local most = mebibytes(own.memoryLimit, role .. ".memoryLimit")
  limits.memory = most and string.format("%dMi", most) or memory
  limits.cpu = own.coreLimit or conf[prefix .. "limit.cores"] or limits.cpu
  local gpu = "spark." .. role .. ".resource.gpu."
  if at(own, "gpu").name then
    limits[own.gpu.name] = own.gpu.quantity
  elseif conf[gpu .. "vendor"] then
    limits[conf[gpu .. "vendor"] .. "/gpu"] = conf[gpu .. "amount"]
  end
end

local function main_container(template, role)
  local containers, name = made(template, "spec", "containers"), "spark-kubernetes-" .. role
  for _, container in ipairs(each(template.spec, "containers")) do
    if container.name == name then return container end
  end
  containers[1] = containers[1] or { name = name }
  return containers[1]
end

local function apply_conf(template, conf, role)
  local prefix = "^spark%.kubernetes%."
  for key, value in pairs(conf) do
    local node_label = string.match(key, prefix .. "node%.selector%.(.+)")
      or string.match(key, prefix .. role .. "%.node%.selector%.(.+)")
    local label = string.match(key, prefix .. role .. "%.label%.(.+)")
    if node_label then made(template, "spec", "nodeSelector")[node_label] = value end
    if label then made(template, "metadata", "labels")[label] = value end
    if string.match(key, prefix .. role .. "%.podTemplateFile") then
      warn("reads a pod template from a file, which is not counted.")
    elseif string.match(key, prefix .. role .. "%.volumes%.persistentVolumeClaim%.") then
      warn("has claims in its sparkConf, which are not counted.")
    end
  end
end

local function template_of(spec, role)
  local own = at(spec, role)
  local template = copy(at(own, "template"))
  size_container(main_container(template, role), spec, role)
  apply_conf(template, at(spec, "sparkConf"), role)
  for _, key in ipairs(POD_FIELDS) do template.spec[key] = own[key] or template.spec[key] end
  put(put(made(template, "spec", "nodeSelector"), at(spec, "nodeSelector")), at(own, "nodeSelector"))
  put(made(template, "metadata", "labels"), at(own, "labels"))
  put(made(template, "metadata", "annotations"), at(own, "annotations"))
  for _, key in ipairs({ "sidecars", "initContainers", "tolerations" }) do
    for _, item in ipairs(each(own, key)) do
      append(template, key == "sidecars" and "containers" or key, item)
    end
  end
  for _, volume in ipairs(each(spec, "volumes")) do
    for _, mount in ipairs(each(own, "volumeMounts")) do
      if mount.name == volume.name then
        if at(volume, "persistentVolumeClaim").claimName == "OnDemand" then
          warn("makes claims, which are not counted.")
        else
          append(template, "volumes", volume)
        end
        break
      end
    end
  end
  return template
end

local function executors(spec)
  local conf, dynamic = at(spec, "sparkConf"), at(spec, "dynamicAllocation")
  local fixed = count(at(spec, "executor"), "instances", count(conf, "spark.executor.instances"))
  local function setting(key)
    return count(dynamic, key, count(conf, "spark.dynamicAllocation." .. key, 0))
  end
  if not (dynamic.enabled or is_on(conf["spark.dynamicAllocation.enabled"])) then
    return fixed or 1, false
  end
  warn("has dynamic allocation, and only the executors that it starts with are counted.")
  return math.max(fixed or 0, setting("minExecutors"), setting("initialExecutors")), true
end

function describe(object, name)
  local spec = at(object, "spec")
  local function add_role(role, replicas, is_elastic)
    local template = template_of(spec, role)
    put(made(template, "metadata", "labels"), at(object, "metadata", "labels"))
    local labels = { ["sparkoperator.k8s.io/app-name"] = name, ["spark-role"] = role }
    add({
      name = role,
      replicas = replicas,
      template = template,
      labels = labels,
      newLabels = { "spark-app-selector" },
      isElastic = is_elastic,
    })
  end
  add_role("driver", 1, false)
  add_role("executor", executors(spec))
  if spec.batchScheduler then warn_of_gang(spec.batchScheduler) end
  warn_if_suspended(spec.suspend)
end
