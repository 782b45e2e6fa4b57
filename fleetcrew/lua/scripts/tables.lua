-- The table library of gopher-lua. Its loops are in Lua, where the time limit can interrupt them.
local _, modules = ...
local tostring = modules.text.tostring

local concat, next, rawset, select, type = table.concat, next, rawset, select, type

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
  for index = math.max(first or 1, 1), math.min(last or count, count) do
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
  position = position and position >= 1 and position - position % 1 or count
  if position < 1 or position > count then
    return nil
  end
  local removed = list[position]
  for index = position, count do
    rawset(list, index, list[index + 1])
  end
  return removed
end

local function ascending(a, b)
  return a < b
end

-- Go sorts this many items by insertion, and scripts may rely on the order of equal ones.
local INSERTED = 12

local function sort_range(list, first, last, comes_before)
  if last - first < INSERTED then
    for next_item = first + 1, last do
      local at = next_item
      while at > first and comes_before(list[at], list[at - 1]) do
        list[at], list[at - 1], at = list[at - 1], list[at], at - 1
      end
    end
    return
  end
  local middle, left = math.floor((first + last) / 2), {}
  sort_range(list, first, middle, comes_before)
  sort_range(list, middle + 1, last, comes_before)
  for index = first, middle do
    left[index - first + 1] = list[index]
  end
  local taken, right = 0, middle + 1
  for index = first, last do
    if taken > middle - first then
      return
    elseif right <= last and comes_before(list[right], left[taken + 1]) then
      list[index], right = list[right], right + 1
    else
      taken = taken + 1
      list[index] = left[taken]
    end
  end
end

-- Unlike C's, this takes any comparison, `<=` too.
function tables.sort(list, comes_before)
  sort_range(list, 1, length(list, 'sort'), comes_before or ascending)
end

return tables
