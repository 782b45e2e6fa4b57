-- Stands before each shipped script, which defines `describe(object, name)` and calls `add`.
local kube = require("kube")
local components, warnings = {}, {}
local describe

local function refuse(key, expected, value)
  local got = type(value) == "table" and "a mapping or list" or "'" .. tostring(value) .. "'"
  error(key .. ": expected " .. expected .. ", got " .. got, 0)
end

-- The mapping or list under some keys. An absent one is empty.
local function at(value, ...)
  for _, key in ipairs({ ... }) do
    value = value[key] or {}
    if type(value) ~= "table" then refuse(key, "a mapping or list", value) end
  end
  return value
end

local function each(parent, key)
  local items = at(parent, key)
  for index, item in pairs(items) do
    if type(index) ~= "number" or type(item) ~= "table" then
      refuse(key, "a list of mappings", item)
    end
  end
  return items
end

local function number(value, key, absent)
  if value == nil then return absent end
  local read = tonumber(value)
  if not read or read < 0 then refuse(key, "a number that is not negative", value) end
  return read
end

local function count(parent, key, absent)
  local read = number(parent[key], key, absent)
  if read and read % 1 ~= 0 then refuse(key, "a whole number", read) end
  return read
end

local function copy(value)
  if type(value) ~= "table" then return value end
  local copied = {}
  for key, item in pairs(value) do copied[key] = copy(item) end
  return copied
end

-- Like `at`, but it makes what is absent.
local function made(value, ...)
  for _, key in ipairs({ ... }) do
    value[key] = at(value, key)
    value = value[key]
  end
  return value
end

local function put(target, entries)
  for key, value in pairs(entries) do target[key] = value end
  return target
end

local function append(template, key, item)
  table.insert(made(template, "spec", key), item)
end

local function template_in(parent, key)
  if #each(at(parent, key, "spec"), "containers") == 0 then
    error(key .. ": has no containers; check its indentation", 0)
  end
  return copy(parent[key])
end

-- The regular expression that matches only this text.
local function exactly(text)
  local pieces = {}
  for letter in string.gmatch(text, ".") do
    table.insert(pieces, string.match(letter, "%p") and "\\" .. letter or letter)
  end
  return table.concat(pieces)
end

-- The end of a sentence whose subject is the object.
local function warn(text)
  table.insert(warnings, text)
end

local function warn_if_suspended(is_suspended)
  if is_suspended then warn("is suspended. It is counted as it would run once resumed.") end
end

local function warn_of_gang(scheduler)
  warn("is placed by " .. scheduler .. ", whose queues and gang scheduling are not counted. "
    .. "Its pods are placed one by one, as kube-scheduler would.")
end

-- The fields are those of `Component` in model/components.py. The controller adds `labels` to
-- each pod, and they also tell the pods that run, unless there is a `selector`.
local function add(component)
  local labels = component.labels or {}
  if component.template then put(made(component.template, "metadata", "labels"), labels) end
  if not component.selector then
    component.selector = {}
    for key, value in pairs(labels) do component.selector[key] = exactly(value) end
  end
  table.insert(components, component)
  return component
end

function GetPods(object)
  local metadata = at(object, "metadata")
  describe(object, tostring(metadata.name or metadata.generateName or ""))
  if at(metadata, "labels")["kueue.x-k8s.io/queue-name"] then
    warn("waits for Kueue to admit it, whose quotas are not counted.")
  end
  return { components = components, warnings = warnings }
end

function GetComponents(object)
  local listed = GetPods(object).components
  for _, component in ipairs(listed) do
    if component.template then
      local needs = kube.accuratePodRequirements(component.template) or {}
      needs.priorityClassName = at(component.template, "spec").priorityClassName
      component.replicaRequirements = needs
    end
  end
  return listed
end

function GetReplicas(object)
  local only = GetComponents(object)[1]
  local needs = only.replicaRequirements
  if needs then needs.namespace = at(object, "metadata").namespace end
  return only.replicas, needs
end
