-- Marks a job and its parts as cancelled. Gives those that have not written, and now never will,
-- each as its id, its cluster and whether its message waits.
local refusal = format_refusal()
if refusal then
  return refusal
end

local unwritten = {}

-- False if there is no such job.
local function mark(id)
  local state, cluster, has_written, tag = unpack(
    redis.call('HMGET', KEY.JOB .. id, 'state', 'cluster', 'hasWritten', 'tag'))
  if state and not has_ended(state) then
    redis.call('SET', KEY.CANCELLED .. id, given.by, 'PX', given.kept_ms, 'NX')
    if not has_written then
      table.insert(unwritten, { id, cluster, not tag })
    end
  end
  return state
end

pass_maxmemory()

local parts = KEY.PARTS .. given.id
for _, cluster in ipairs(redis.call('HKEYS', parts)) do
  if not mark(given.id .. '.' .. cluster) then
    -- A part that has an outcome is never queued.
    gather(given.id, cluster, 'Cancelled', given.message)
  end
end
mark(given.id)
return unwritten
