-- Empty tables stand in for the parts of the arguments that the script does not name.
-- The first touch of one fills them all, so a script cannot tell them from the real parts.
local host, modules = ...
local guard, deferred = modules.guard, {}

local ipairs, next, setmetatable = ipairs, next, setmetatable

local numbers -- by stand-in, of the last run that had any

local function fill()
  local parts = host.load_deferred()
  for stand_in, number in next, numbers do
    setmetatable(stand_in, nil)
    for key, value in next, parts[number] do
      stand_in[key] = value
    end
  end
  host.resume_clock()
end

local function filled(stand_in)
  guard.unmetered(fill)
  return stand_in
end

-- `pairs` and the table library take a table's length before any raw access.
local STAND_IN = {
  __index = function(stand_in, key)
    return filled(stand_in)[key]
  end,
  __newindex = function(stand_in, key, value)
    filled(stand_in)[key] = value
  end,
  __len = function(stand_in)
    return #filled(stand_in)
  end,
  __ipairs = function(stand_in)
    return ipairs(filled(stand_in))
  end,
}

function deferred.watch(stand_ins)
  numbers = stand_ins
  for stand_in in next, stand_ins do
    setmetatable(stand_in, STAND_IN)
  end
end

return deferred
