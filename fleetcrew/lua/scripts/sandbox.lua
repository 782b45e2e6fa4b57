-- What a script sees. Only functions are shared between runs, and a function cannot be changed.
local host, modules = ...
local deferred, guard, order, text = modules.deferred, modules.guard, modules.order, modules.text

local next, STRING_METATABLE = next, getmetatable('')

local function with_refusals(library, prefix, ...)
  for _, name in ipairs({ ... }) do
    library[name] = function()
      error(prefix .. name .. ' is not available to scripts', 2)
    end
  end
  return library
end

local function outside(python_functions)
  local library = {}
  for name, python_function in next, python_functions do
    library[name] = guard.outside(python_function)
  end
  return library
end

local LIBRARIES = {
  string = with_refusals(modules.strings, 'string.', 'dump', 'gsub', 'rep'),
  table = modules.tables,
  math = modules.maths.library,
  os = outside(host.os),
  kube = outside(host.kube),
}

local copies -- of the libraries that this run has asked for

local function library_named(name)
  copies = copies or {}
  if not copies[name] then
    local copy = {}
    for key, value in next, LIBRARIES[name] do
      copy[key] = value
    end
    copies[name] = copy
    if name == 'string' then
      STRING_METATABLE.__index = copy
    end
  end
  return copies[name]
end

local log = guard.outside(host.print)

local BASE = with_refusals({
  _VERSION = 'Lua 5.1',
  assert = assert,
  error = error,
  ipairs = ipairs,
  next = next,
  pairs = order.pairs,
  pcall = guard.pcall,
  select = select,
  tonumber = text.tonumber,
  tostring = text.tostring,
  type = type,
  unpack = table.unpack,
  xpcall = guard.xpcall,
  print = function(...)
    local words = { ... }
    for index = 1, select('#', ...) do
      words[index] = string.sub(text.tostring(words[index]), 1, host.max_message_bytes)
    end
    log(table.concat(words, '\t'))
  end,
  require = function(name)
    if not LIBRARIES[name] then
      error('module ' .. text.tostring(name) .. ' not found; there are kube, math, os, string and table', 2)
    end
    return library_named(name)
  end,
}, '', 'collectgarbage', 'dofile', 'getfenv', 'getmetatable', 'load', 'loadfile', 'loadstring', 'module',
  'newproxy', 'rawequal', 'rawget', 'rawset', 'setfenv', 'setmetatable')

local GLOBAL_NAMES = { 'math', 'os', 'string', 'table' }
for name in next, BASE do
  GLOBAL_NAMES[#GLOBAL_NAMES + 1] = name
end

-- Without _G a script can only reach the globals that its source names, so only those are copied.
local function reachable(words)
  local names = {}
  for _, name in ipairs(GLOBAL_NAMES) do
    if words._G or words[name] then
      names[#names + 1] = name
    end
  end
  return names
end

local function forget_the_run()
  copies, STRING_METATABLE.__index = nil, LIBRARIES.string
  order.reset()
  modules.maths.reset()
end

local function finished(...)
  forget_the_run()
  return ...
end

local function itself(...)
  return ...
end

local function perform(chunk, names, entry, ...)
  local globals = {}
  for index = 1, #names do
    globals[names[index]] = BASE[names[index]] or library_named(names[index])
  end
  globals._G = globals
  chunk(globals, order.constructed, order.key, itself, select)
  if type(globals[entry]) ~= 'function' then
    error('the script defines no function ' .. entry, 0)
  end
  return globals[entry](...)
end

forget_the_run()

local sandbox = {}

-- `plain` is compiled only for its syntax errors, which then speak of the script as it was written.
function sandbox.compile(plain, rewritten, words)
  local chunk, problem = load(plain, host.script_name, 't', {})
  if chunk then
    chunk, problem = load(rewritten, host.script_name, 't', {})
  end
  if not chunk then
    return nil, problem
  end
  local names = reachable(words)
  return function(entry, stand_ins, ...)
    if stand_ins then
      deferred.watch(stand_ins)
    end
    return finished(guard.run(perform, chunk, names, entry, ...))
  end, nil
end

return sandbox
