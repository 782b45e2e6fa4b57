-- Gives the ids of the newest jobs, less those that would crowd out all else: scheduled status jobs,
-- a command's own steps, and a fleet job's parts. A part is listed among its cluster's jobs.
local listed = {}
for _, id in ipairs(redis.call('ZREVRANGE', KEY.JOBS, 0, given.searched - 1)) do
  local kind, cluster, sender = unpack(redis.call('HMGET', KEY.JOB .. id, 'kind', 'cluster', 'sender'))
  local is_sweep = kind == 'status' and cluster and sender:sub(1, 9) == 'schedule:'
  local is_step = id:sub(1, #given.step_prefix) == given.step_prefix
  local is_part = cluster and id:sub(-#cluster - 1) == '.' .. cluster
  local belongs = given.cluster == cluster or not (given.cluster or is_part)
  if kind and belongs and not is_sweep and not is_step then
    listed[#listed + 1] = id
    if #listed == given.most then
      break
    end
  end
end
return listed
