-- gopher-lua iterates over a table's keys in the order first written, and scripts rely on that.
-- rewrite.py passes each constructor through `constructed`, and each of its keys through `key`.
local order = {}

local next, rawset, setmetatable, type, sort = next, rawset, setmetatable, type, table.sort

local WEAK_KEYS = { __mode = 'k' }
local turns_by_table, last_turn
local pending, pending_count -- the keys of constructors that are still being evaluated

function order.reset()
  turns_by_table, last_turn = nil, 0
  pending, pending_count = nil, 0
end

local function note(target, key)
  turns_by_table = turns_by_table or setmetatable({}, WEAK_KEYS)
  local turns = turns_by_table[target]
  if not turns then
    turns = {}
    turns_by_table[target] = turns
  end
  if not turns[key] then
    last_turn = last_turn + 1
    turns[key] = last_turn
  end
end

local RECORDING = {
  __newindex = function(target, key, value)
    if key == nil or key ~= key then
      error('table index is ' .. (key == nil and 'nil' or 'NaN'), 2)
    end
    rawset(target, key, value)
    if value ~= nil and type(key) ~= 'number' then
      note(target, key)
    end
  end,
}

function order.key(key)
  pending, pending_count = pending or {}, pending_count + 1
  pending[pending_count] = key
  return key
end

function order.constructed(target, key_count)
  for index = pending_count - key_count + 1, pending_count do
    local key = pending[index]
    pending[index] = nil
    if type(key) ~= 'number' and target[key] ~= nil then
      note(target, key)
    end
  end
  pending_count = pending_count - key_count
  return setmetatable(target, RECORDING)
end

-- A caught error can leave constructors unfinished, and their keys behind.
function order.mark()
  return pending_count
end

function order.rewind(mark)
  pending_count = mark
end

-- Compared in Lua, since the time limit cannot interrupt C.
local function ascending(a, b)
  return a < b
end

local function by_bytes(a, b)
  return type(a) == 'string' and (type(b) ~= 'string' or a < b)
end

local function sorted_keys(target)
  local numbers, number_count, is_ascending = {}, 0, true
  local others, other_count = {}, 0
  for key in next, target do
    if type(key) == 'number' then
      is_ascending = is_ascending and (number_count == 0 or numbers[number_count] < key)
      number_count = number_count + 1
      numbers[number_count] = key
    else
      other_count = other_count + 1
      others[other_count] = key
    end
  end
  if not is_ascending then
    sort(numbers, ascending)
  end
  local turns = turns_by_table and turns_by_table[target]
  sort(others, turns and function(a, b)
    return turns[a] < turns[b]
  end or by_bytes)
  for index = 1, other_count do
    numbers[number_count + index] = others[index]
  end
  return numbers
end

function order.pairs(target)
  if type(target) ~= 'table' then
    error("bad argument #1 to 'pairs' (table expected, got " .. type(target) .. ')', 2)
  end
  local _ = #target -- fills a stand-in, see deferred.lua
  local keys, position = sorted_keys(target), 0
  local function step()
    repeat
      position = position + 1
      local key = keys[position]
      if key == nil then
        return nil
      elseif target[key] ~= nil then
        return key, target[key]
      end
    until false
  end
  return step, target, nil
end

return order
