-- Accepts a job: its record, request and message in one step. Gives a verdict and a job's id.
local message, request = ARGV[2], ARGV[3]
local record = KEY.JOB .. given.id

local refusal = format_refusal()
if refusal then
  return refusal
end

if redis.call('EXISTS', record) == 1 then
  return { 'duplicate', given.id }
end

-- An ended part's record may be gone already, and the part must not run again.
if given.part_of and redis.call('HGET', KEY.PARTS .. given.part_of, given.cluster) ~= '' then
  return { 'duplicate', given.id }
end

local once = given.once and KEY.ONCE .. given.once.key
if once then
  local first, digest = unpack(redis.call('HMGET', once, 'job', 'digest'))
  if first then
    return { digest == given.once.digest and 'duplicate' or 'conflict', first }
  end
end

local schedule = given.slot and KEY.SCHEDULE .. given.slot.series
local function use_slot()
  redis.call('HSET', schedule, 'slot', given.slot.starts_at_ms)
  redis.call('PEXPIRE', schedule, given.slot.remember_ms)
end
if schedule then
  local last_slot, last_job = unpack(redis.call('HMGET', schedule, 'slot', 'job'))
  -- A last slot that lies more than a whole turn ahead is from before the clock stepped back.
  local stepped_back = last_slot and last_slot - now > given.slot.every_ms
  if last_slot and tonumber(last_slot) >= given.slot.starts_at_ms and not stepped_back then
    return { 'skipped', given.id }
  end
  local last_state = last_job and redis.call('HGET', KEY.JOB .. last_job, 'state')
  if last_state and not has_ended(last_state) then
    use_slot()
    return { 'skipped', given.id }
  end
end

local waiting = redis.call('LLEN', given.queue) + redis.call('ZCARD', KEY.DELAYED .. given.queue)
if waiting >= given.max_waiting then
  return { 'queue full', given.id }
end
local counted_bytes = given.call and 0 or #request
if not given.call and stored_bytes('requests') + counted_bytes > given.max_stored_bytes then
  return { 'storage full', given.id }
end

local account, is_shared = given.account, given.is_shared
if given.part_of then
  local fleet = redis.call('HMGET', KEY.JOB .. given.part_of, 'account', 'shared')
  account, is_shared = fleet[1] or account, fleet[2]
end
if is_shared and not given.call then
  if passes_share_of_queue(account, given.queue, waiting) then
    return { 'share of queue', account }
  elseif passes_share_of_store(account, counted_bytes) then
    return { 'share of storage', account }
  end
end

if given.passes_maxmemory then
  pass_maxmemory()
end
-- First of the writes: a server that is out of memory refuses a script only at its first.
redis.call('SET', KEY.REQUEST .. given.id, request)
if not given.call then
  if stored_bytes('requests') == 0 then
    -- Nothing is unfinished. An older worker ends jobs without counting them off.
    redis.call('DEL', KEY.HELD)
  end
  make_room(account, counted_bytes)
end
create_record(given.id, counted_bytes, account)
if is_shared and not given.call then
  redis.call('HSET', record, 'shared', given.queue)
  hold(account, given.queue, 1)
  hold(account, 'bytes', counted_bytes)
end
enqueue(given.queue, message, given.delay_ms)
if given.may_write then
  redis.call('HSET', record, 'mayWrite', given.may_write)
end
if given.part_of then
  redis.call('HSET', record, 'partOf', given.part_of)
end
if once then
  redis.call('HSET', once, 'job', given.id, 'digest', given.once.digest)
  if given.once.lasts_ms == cjson.null then
    redis.call('HSET', record, 'once', once)
  else
    redis.call('PEXPIRE', once, given.once.lasts_ms)
  end
end
if schedule then
  redis.call('HSET', schedule, 'job', given.id)
  use_slot()
  redis.call('HSET', record, 'schedule', schedule)
end
return { 'accepted', given.id, now }
