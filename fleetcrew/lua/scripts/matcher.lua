-- Lua patterns, matched in Lua. The time limit cannot interrupt C, so costly searches come here.
local byte, find, sub, char = string.byte, string.find, string.sub, string.char
local setmetatable, unpack = setmetatable, table.unpack

local MAX_CAPTURES = 32

local function malformed(reason)
  error('malformed pattern (' .. reason .. ')', 0)
end

-- C decides, once per byte, whether it is in a class.
local function byte_set(class)
  local anchored = '^' .. class .. '()'
  return setmetatable({}, {
    __index = function(set, code)
      if not code then
        return false
      end
      set[code] = find(char(code), anchored) ~= nil
      return set[code]
    end,
  })
end

local function class_end(pattern, at)
  local first = sub(pattern, at, at)
  if first == '%' then
    return at < #pattern and at + 1 or malformed("ends with '%'")
  elseif first ~= '[' then
    return at
  end
  at = at + (sub(pattern, at + 1, at + 1) == '^' and 2 or 1)
  repeat
    if at > #pattern then
      malformed("missing ']'")
    end
    at = at + (sub(pattern, at, at) == '%' and 2 or 1)
  until sub(pattern, at, at) == ']'
  return at
end

local function single_item(pattern, at, sets)
  local last = class_end(pattern, at)
  local class = sub(pattern, at, last)
  if #class == 1 and class ~= '.' then
    class = find(class, '%w') and class or '%' .. class
  end
  sets[class] = sets[class] or byte_set(class)
  local repeats = sub(pattern, last + 1, last + 1)
  if repeats == '' or not find('*+-?', repeats, 1, true) then
    return { kind = 'one', set = sets[class] }, last + 1
  end
  return { kind = repeats, set = sets[class] }, last + 2
end

local function escaped_item(pattern, at, sets, captures)
  local letter = sub(pattern, at + 1, at + 1)
  if letter == 'b' then
    local open, close = byte(pattern, at + 2, at + 3)
    local item = { kind = 'balanced', open = open, close = close or malformed("'%b' needs a pair") }
    return item, at + 4
  elseif letter == 'f' then
    if sub(pattern, at + 2, at + 2) ~= '[' then
      malformed("missing '[' after '%f'")
    end
    local last = class_end(pattern, at + 2)
    return { kind = 'frontier', set = byte_set(sub(pattern, at + 2, last)) }, last + 1
  elseif find(letter, '%d') then
    if not captures.is_closed[tonumber(letter)] then
      malformed('invalid capture index')
    end
    return { kind = 'again', capture = tonumber(letter) }, at + 2
  end
  return single_item(pattern, at, sets)
end

local function capture_item(pattern, at, captures)
  if sub(pattern, at, at) == ')' then
    local number = table.remove(captures.open) or malformed('invalid pattern capture')
    captures.is_closed[number] = true
    return { kind = 'close', capture = number }, at + 1
  end
  captures.count = captures.count < MAX_CAPTURES and captures.count + 1 or malformed('too many captures')
  if sub(pattern, at + 1, at + 1) == ')' then
    captures.is_closed[captures.count] = true
    return { kind = 'position', capture = captures.count }, at + 2
  end
  captures.open[#captures.open + 1] = captures.count
  return { kind = 'open', capture = captures.count }, at + 1
end

local function parse(pattern, at)
  local items, sets, captures = {}, {}, { count = 0, open = {}, is_closed = {} }
  while at <= #pattern do
    local first, item = sub(pattern, at, at), nil
    if first == '(' or first == ')' then
      item, at = capture_item(pattern, at, captures)
    elseif first == '$' and at == #pattern then
      item, at = { kind = 'last' }, at + 1
    elseif first == '%' then
      item, at = escaped_item(pattern, at, sets, captures)
    else
      item, at = single_item(pattern, at, sets)
    end
    items[#items + 1] = item
  end
  if captures.open[1] then
    malformed('unfinished capture')
  end
  return items, captures.count
end

-- Per kind of item: given the matcher of what follows it, make the matcher from here on.
-- A matcher takes a position, and gives the position after the match or nil.
local LINKS = {}

function LINKS.one(item, rest, subject)
  local set = item.set
  return function(at)
    if set[byte(subject, at)] then
      return rest(at + 1)
    end
  end
end

local function greedy(least, most)
  return function(item, rest, subject)
    local set = item.set
    return function(at)
      local after = at
      while after - at < most and set[byte(subject, after)] do
        after = after + 1
      end
      for from = after, at + least, -1 do
        local finish = rest(from)
        if finish then
          return finish
        end
      end
    end
  end
end
LINKS['*'], LINKS['+'], LINKS['?'] = greedy(0, math.huge), greedy(1, math.huge), greedy(0, 1)

LINKS['-'] = function(item, rest, subject)
  local set = item.set
  return function(at)
    local finish = rest(at)
    while not finish and set[byte(subject, at)] do
      at = at + 1
      finish = rest(at)
    end
    return finish
  end
end

function LINKS.last(_, rest, subject)
  return function(at)
    return at > #subject and rest(at) or nil
  end
end

function LINKS.balanced(item, rest, subject)
  return function(at)
    if byte(subject, at) ~= item.open then
      return nil
    end
    local depth = 1
    for position = at + 1, #subject do
      local code = byte(subject, position)
      depth = depth + (code == item.close and -1 or code == item.open and 1 or 0)
      if depth == 0 then
        return rest(position + 1)
      end
    end
  end
end

function LINKS.frontier(item, rest, subject)
  return function(at)
    if not item.set[at > 1 and byte(subject, at - 1) or 0] and item.set[byte(subject, at) or 0] then
      return rest(at)
    end
  end
end

local function marking(field)
  return function(item, rest, _, marks)
    local positions = marks[field]
    return function(at)
      positions[item.capture] = at
      return rest(at)
    end
  end
end
LINKS.open, LINKS.position, LINKS.close = marking('starts'), marking('starts'), marking('ends')

local function captured(subject, marks, number)
  local from, after = marks.starts[number], marks.ends[number]
  return after and sub(subject, from, after - 1) or from
end

function LINKS.again(item, rest, subject, marks)
  return function(at)
    local text = captured(subject, marks, item.capture)
    if type(text) == 'string' and sub(subject, at, at + #text - 1) == text then
      return rest(at + #text)
    end
  end
end

-- Gives a function that searches from a position, and answers as string.find does.
return function(subject, pattern, may_anchor)
  local is_anchored = may_anchor and sub(pattern, 1, 1) == '^'
  local items, capture_count = parse(pattern, is_anchored and 2 or 1)
  local marks = { starts = {}, ends = {} }
  local matcher = function(at)
    return at
  end
  for index = #items, 1, -1 do
    matcher = LINKS[items[index].kind](items[index], matcher, subject, marks)
  end

  return function(from)
    for start = from, is_anchored and math.min(from, #subject + 1) or #subject + 1 do
      local finish = matcher(start)
      if finish then
        local captures = {}
        for number = 1, capture_count do
          captures[number] = captured(subject, marks, number)
        end
        return start, finish - 1, unpack(captures)
      end
    end
    return nil
  end
end
