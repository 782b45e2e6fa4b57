-- The string library: bounded in size and time, and formatting as gopher-lua does.
local host, modules = ...
local tostring, matcher = modules.text.tostring, modules.matcher

local find, format, gmatch, gsub = string.find, string.format, string.gmatch, string.gsub
local match, sub, select, type = string.match, string.sub, select, type

local MAX_BYTES = 1000000
-- Needles up to this long are cheap to find in any subject.
local SHORT_BYTES = 16

local function checked(value, position, name)
  if type(value) == 'number' then
    return tostring(value)
  elseif type(value) ~= 'string' then
    error(format("bad argument #%d to '%s' (string expected, got %s)", position, name, type(value)), 0)
  elseif #value > MAX_BYTES then
    error(format("bad argument #%d to '%s' (longer than %d bytes)", position, name, MAX_BYTES), 0)
  end
  return value
end

-- An upper bound on the steps of a search: each repeating item can end anywhere.
local function is_cheap(subject, pattern, may_anchor)
  local repeats = select(2, gsub(pattern, '[*+%-]', '')) + select(2, gsub(pattern, '%%[b%d]', ''))
  local options = select(2, gsub(pattern, '%?', ''))
  local starts = may_anchor and sub(pattern, 1, 1) == '^' and 0 or 1
  return (#subject + 1) ^ (repeats + starts) * 2 ^ options * #pattern <= host.max_steps_in_c
end

local function start_of(subject, from)
  from = from and from - from % 1 or 1
  return math.max(from < 0 and #subject + from + 1 or from, 1)
end

local function find_plain(subject, needle, from)
  local head = sub(needle, 1, SHORT_BYTES)
  local at = find(subject, head, from, true)
  while at and sub(subject, at, at + #needle - 1) ~= needle do
    at = find(subject, head, at + 1, true)
  end
  if not at then
    return nil
  end
  return at, at + #needle - 1
end

local function captures_or_match(subject, first, last, ...)
  if not first then
    return nil
  elseif select('#', ...) == 0 then
    return sub(subject, first, last)
  end
  return ...
end

local strings = { len = string.len, char = string.char }

for _, name in ipairs({ 'byte', 'lower', 'reverse', 'sub', 'upper' }) do
  local in_c = string[name]
  strings[name] = function(subject, ...)
    return in_c(checked(subject, 1, name), ...)
  end
end

function strings.find(subject, pattern, from, plain)
  subject, pattern = checked(subject, 1, 'find'), checked(pattern, 2, 'find')
  if plain or not find(pattern, '[%^$*+?.(%[%%%-]') then
    return find_plain(subject, pattern, from)
  elseif is_cheap(subject, pattern, true) then
    return find(subject, pattern, from)
  end
  return matcher(subject, pattern, true)(start_of(subject, from))
end

function strings.match(subject, pattern, from)
  subject, pattern = checked(subject, 1, 'match'), checked(pattern, 2, 'match')
  if is_cheap(subject, pattern, true) then
    return match(subject, pattern, from)
  end
  return captures_or_match(subject, matcher(subject, pattern, true)(start_of(subject, from)))
end

function strings.gmatch(subject, pattern)
  subject, pattern = checked(subject, 1, 'gmatch'), checked(pattern, 2, 'gmatch')
  if is_cheap(subject, pattern, false) then
    return gmatch(subject, pattern)
  end
  local search, from = matcher(subject, pattern, false), 1
  local function advance(first, last, ...)
    from = first and math.max(last, first) + 1 or #subject + 2
    return captures_or_match(subject, first, last, ...)
  end
  return function()
    return advance(search(from))
  end
end
strings.gfind = strings.gmatch

-- Like Go's formatting, this never raises for a value that does not suit its verb.
local function formatted(flags, verb, value)
  if find('svt', verb, 1, true) then
    return flags == '' and tostring(value) or format('%' .. flags .. 's', tostring(value))
  elseif verb == 'q' then
    return format('%q', tostring(value))
  end
  local number = tonumber(value)
  if not number or not find('cdeEfgGioxX', verb, 1, true) then
    return '%!' .. verb .. '(' .. tostring(value) .. ')'
  elseif find('cdioxX', verb, 1, true) then
    number = math.modf(number)
  end
  if number < 0 and find('oxX', verb, 1, true) then
    return '-' .. format('%' .. flags .. verb, -number)
  end
  return format('%' .. flags .. verb, number)
end

function strings.format(template, ...)
  local values, count, used = { ... }, select('#', ...), 0
  return (gsub(checked(template, 1, 'format'), '%%([-+ #%d.]*)(.?)', function(flags, verb)
    if verb == '%' then
      return '%'
    end
    used = used + 1
    return used > count and '%!' .. verb .. '(MISSING)' or formatted(flags, verb, values[used])
  end))
end

return strings
