-- One exchange of a process with its quota. docs/quota.md has the stored format,
-- which other releases read and write too.
--
-- KEYS: rate, members, pauses.
-- ARGV: process, interval (us), burst, book (0 or 1), spent, leave (0 or 1), and
--       then a name and the time left (ms) for each pause.
-- Reply: wait (us), members, and then a name, its end and the time left (ms) for
--       each pause.
local rate, members, pauses = KEYS[1], KEYS[2], KEYS[3]
local process, interval, burst = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local book, spent, leave = ARGV[4] == '1', tonumber(ARGV[5]), ARGV[6] == '1'
local member_ms, max_debt_us, max_pause_ms, max_pauses = 10000, 10000000, 3600000, 1024

-- The store's clock, in microseconds. The usual ACL categories don't grant TIME,
-- but a key's expiry shows the same clock to the millisecond.
local function clock()
  local time = redis.pcall('TIME')
  if not time.err then return time[1] * 1000000 + time[2] end
  redis.call('ZADD', members, 0, process)
  redis.call('PEXPIRE', members, member_ms)
  local expires = redis.pcall('PEXPIRETIME', members)
  if type(expires) ~= 'number' then error('add +time to the ACL of this user') end
  return (expires - member_ms) * 1000
end

local now = clock()
local now_ms = math.floor(now / 1000)

-- Lua would write a large number with an exponent.
local function int(n) return string.format('%.0f', n) end

local function field(text)
  local n = tonumber(text)
  if n and n > 0 and n < 2 ^ 53 then return n end
  return now
end

-- A score too far ahead was written before the clock went back.
redis.call('ZREMRANGEBYSCORE', members, '-inf', int(now_ms))
redis.call('ZREMRANGEBYSCORE', members, int(now_ms + 2 * member_ms), '+inf')
redis.call('ZADD', members, int(now_ms + member_ms), process)
redis.call('PEXPIRE', members, member_ms)
local count = redis.call('ZCARD', members)
if leave then redis.call('ZREM', members, process) end

local wait = 0
if book or spent > 0 then
  local stored = redis.call('HMGET', rate, 'next', 'at')
  -- If the clock went back, the schedule goes back with it.
  local due = math.max(field(stored[1]) - math.max(field(stored[2]) - now, 0), now)
  -- Critical requests run up a bounded debt. Beyond it lies one slot a process.
  local most = now + (burst + count) * interval + max_debt_us
  due = math.min(due, most + count * interval)
  due = math.max(due, math.min(due + spent * interval, most))
  if book then
    wait = math.max(due - (burst - 1) * interval - now, 0)
    due = due + interval
  end
  redis.call('HSET', rate, 'next', int(due), 'at', int(now))
  redis.call('PEXPIRE', rate, int((due - now) / 1000 + 1000))
end

redis.call('ZREMRANGEBYSCORE', pauses, '-inf', int(now_ms))
for i = 7, #ARGV, 2 do
  local ends, old = now_ms + tonumber(ARGV[i + 1]), redis.call('ZSCORE', pauses, ARGV[i])
  if old and ends > tonumber(old) or not old and redis.call('ZCARD', pauses) < max_pauses then
    redis.call('ZADD', pauses, int(ends), ARGV[i])
  end
end

local reply, longest = {wait, count}, 0
local all = redis.call('ZRANGE', pauses, 0, max_pauses - 1, 'WITHSCORES')
for i = 1, #all, 2 do
  local ends = tonumber(all[i + 1])
  if ends > now_ms + max_pause_ms then
    ends = now_ms + max_pause_ms
    redis.call('ZADD', pauses, int(ends), all[i])
  end
  longest = ends - now_ms
  table.insert(reply, all[i])
  table.insert(reply, ends)
  table.insert(reply, longest)
end
if longest > 0 then redis.call('PEXPIRE', pauses, int(longest + 1000)) end
return reply
