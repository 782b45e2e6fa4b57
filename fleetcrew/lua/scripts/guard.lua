-- The limits on time and memory, and the pcall that cannot outlast them.
local host, modules = ...
local guard, order = {}, modules.order

local clock, error, getinfo, pcall, type = os.clock, error, debug.getinfo, pcall, type
local collectgarbage, sethook, xpcall = collectgarbage, debug.sethook, xpcall
local is_late, lift_memory_limit, restore_memory_limit = host.is_late, host.lift, host.restore

-- One instruction can copy or compare tens of megabytes, so the hook must come often.
local INSTRUCTIONS_PER_HOOK = 200
-- The wall clock is Python's, and asking it means waiting for Python's global lock.
local CPU_SECONDS_PER_LOOK = 0.01
local OUT_OF_MEMORY = 'not enough memory'

local breach, is_outside, next_look

local function watch_the_time()
  if not breach then
    local now = clock()
    if now < next_look then
      return
    end
    next_look = now + CPU_SECONDS_PER_LOOK
    if not is_late() then
      return
    end
    breach = 'time'
  end
  error('stopped', 0)
end

-- Running out of memory while Python holds the VM hangs the process, so the limit is lifted
-- before any argument is handed over, and restored only once the answer is back.
local function come_back(succeeded, answer)
  restore_memory_limit()
  is_outside = false
  watch_the_time()
  if not succeeded then
    error(answer, 0)
  end
  return answer
end

function guard.outside(python_function)
  return function(...)
    is_outside = true
    lift_memory_limit()
    return come_back(python_function(...))
  end
end

-- For our own work on the arguments. The collector rests, so that their size can be measured.
function guard.unmetered(work)
  is_outside = true
  sethook()
  lift_memory_limit()
  collectgarbage('stop')
  work()
  collectgarbage('restart')
  sethook(watch_the_time, '', INSTRUCTIONS_PER_HOOK)
  come_back(true)
end

local function caught(mark, succeeded, ...)
  if succeeded then
    return true, ...
  end
  local problem = ...
  if problem == OUT_OF_MEMORY then
    breach = breach or 'memory'
  end
  -- A userdata is a Python exception, such as Ctrl-C, and no script may hold one.
  if breach or is_outside or type(problem) == 'userdata' then
    error(problem, 0)
  end
  order.rewind(mark)
  return false, problem
end

function guard.pcall(...)
  return caught(order.mark(), pcall(...))
end

local function handled(handler, succeeded, ...)
  if succeeded then
    return true, ...
  end
  local _, answer = guard.pcall(handler, (...))
  return false, answer
end

-- Built on pcall, because a real handler can run with the hook off.
function guard.xpcall(body, handler, ...)
  return handled(handler, guard.pcall(body, ...))
end

local failed_line

local function note_failed_line(problem)
  sethook()
  lift_memory_limit()
  for level = 2, 200 do
    local frame = getinfo(level, 'Sl')
    if not frame then
      break
    elseif frame.source == host.script_name then
      failed_line = frame.currentline
      break
    end
  end
  return problem
end

-- Entered with the memory limit set, and left with it lifted.
-- Gives true and two results, or false with the limit that was broken, the error and its line.
function guard.run(body, ...)
  breach, is_outside, next_look, failed_line = nil, false, 0, nil
  sethook(watch_the_time, '', INSTRUCTIONS_PER_HOOK)
  local succeeded, first, second = xpcall(body, note_failed_line, ...)
  sethook()
  lift_memory_limit()
  if succeeded then
    return true, first, second
  elseif type(first) == 'userdata' then
    error(first)
  end
  return false, breach or (first == OUT_OF_MEMORY and 'memory' or nil), first, failed_line
end

return guard
