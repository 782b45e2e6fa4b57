-- The table library of Lua 5.1. Its loops are in Lua, where the time limit can interrupt them.
local _, modules = ...
local tostring = modules.text.tostring

local concat, next, rawset, select, sort, type = table.concat, next, rawset, select, table.sort, type

local function length(list, name)
  if type(list) ~= 'table' then
    error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(list) .. ')', 0)
  end
  return #list
end

local tables = {}

function tables.getn(list)
  return length(list, 'getn')
end

function tables.maxn(list)
  length(list, 'maxn')
  local largest = 0
  for key in next, list do
    largest = type(key) == 'number' and key > largest and key or largest
  end
  return largest
end

function tables.concat(list, separator, first, last)
  local count, words = length(list, 'concat'), {}
  for index = first or 1, last or count do
    local value = list[index]
    if type(value) ~= 'string' and type(value) ~= 'number' then
      error('invalid value (' .. type(value) .. ') at index ' .. index .. " in table for 'concat'", 0)
    end
    words[#words + 1] = tostring(value)
  end
  return concat(words, separator)
end

function tables.insert(list, ...)
  local count, arguments, position, value = length(list, 'insert'), select('#', ...), ...
  if arguments == 0 then
    error("wrong number of arguments to 'insert'", 0)
  elseif arguments == 1 then
    position, value = count + 1, position
  end
  position = position - position % 1
  for index = count, position > 0 and position or count + 1, -1 do
    rawset(list, index + 1, list[index])
  end
  rawset(list, position, value)
end

function tables.remove(list, position)
  local count = length(list, 'remove')
  position = position and position - position % 1 or count
  if position < 1 or position > count then
    return nil
  end
  local removed = list[position]
  for index = position, count do
    rawset(list, index, list[index + 1])
  end
  return removed
end

function tables.sort(list, comes_before)
  sort(list, function(a, b)
    if comes_before then
      return comes_before(a, b)
    end
    return a < b
  end)
end

return tables
