-- The math library of Lua 5.1, with a random generator that belongs to one run.
local maths = {}

for name, value in pairs(math) do
  maths[name] = value
end

maths.huge = 1.7976931348623157e308

-- Adding 0 turns -0, which `..` would print with its sign, into 0.
function maths.ceil(x)
  return math.ceil(x) + 0
end

function maths.log(x)
  return math.log(x)
end

function maths.log10(x)
  return math.log(x, 10)
end

-- In gopher-lua this is the operator %, and not fmod.
function maths.mod(x, y)
  return x % y
end

-- The Lehmer generator. C's own has one state for the whole process.
local MODULUS, MULTIPLIER = 2147483647, 48271
local state

function maths.randomseed(seed)
  state = math.floor(seed) % (MODULUS - 1) + 1
end

function maths.random(low, high)
  state = (state or math.random(MODULUS - 1)) * MULTIPLIER % MODULUS
  local fraction = (state - 1) / (MODULUS - 1)
  if not low then
    return fraction
  elseif not high then
    low, high = 1, low
  end
  low, high = math.floor(low), math.floor(high)
  if low > high then
    error("bad argument to 'random' (interval is empty)", 0)
  end
  return low + math.floor(fraction * (high - low + 1))
end

return {
  library = maths,
  reset = function()
    state = nil
  end,
}
