-- tostring and tonumber as in gopher-lua.
local text = {}

local find, format, match = string.find, string.format, string.match
local tonumber, tostring, type = tonumber, tostring, type

-- Reading a longer text would hold off the time limit.
local MAX_NUMBER_BYTES = 100000

function text.tostring(value)
  if type(value) ~= 'number' then
    return tostring(value)
  elseif value % 1 == 0 and -2 ^ 63 <= value and value < 2 ^ 63 then
    return value == 0 and '0' or format('%.0f', value)
  elseif value ~= value then
    return 'NaN'
  elseif value - value ~= 0 then
    return value > 0 and '+Inf' or '-Inf'
  end
  for digits = 15, 17 do
    local written = format('%.' .. digits .. 'g', value)
    if tonumber(written) == value then
      return written
    end
  end
end

function text.tonumber(value, base)
  if type(value) == 'number' then
    return value
  elseif type(value) ~= 'string' or #value > MAX_NUMBER_BYTES then
    return nil
  elseif base and base ~= 10 then
    return tonumber(base == 16 and match(value, '^%s*0[xX](%x+)%s*$') or value, base)
  end
  local word = match(value, '^%s*(%S+)%s*$') or ''
  local is_whole = find(word, '^[+-]?%d+$') or find(word, '^[+-]?0[xX]%x+$')
  local is_float = find(word, '.', 1, true) and not find(word, '[^%d.eE+-]')
  return (is_whole or is_float) and tonumber(word) or nil
end

return text
