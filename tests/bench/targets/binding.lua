-- Measures the overhead of calls between Drover and Lua.

local lgi = require('lgi')
local Drover, GLib = lgi.require('Drover', '1.0'), lgi.GLib
local context = Drover.Context()
local pool = assert(context:get_executor_manager():create_fixed_pool('bench', 2))
local completed_count = 0

local function count_task()
  completed_count = completed_count + 1
  return true
end

local function add_route(uri, copy_body)
  assert(context:add_route(Drover.RouteBuilder.new(uri):open('loop', '${header.count}')
    :process(Drover.Processor.new(function(exchange)
      exchange:set_body(copy_body(exchange:get_body()))
      return count_task()
    end)):close()))
end

local function send_message(uri, size, count)
  local exchange = Drover.Exchange.new()
  exchange:set_body(Drover.Value.new_text(string.rep('x', size), -1))
  exchange:set_header('count', Drover.Value.new_integer(count))
  assert(context:send(uri, exchange, nil, 'ROUTED'):wait(-1))
end

local workloads = {
  task = function(count) for _ = 1, count do assert(pool:submit(count_task):wait(-1)) end end,
  send = function(count) for _ = 1, count do send_message('direct:text', 100, 1) end end,
  step = function(count) send_message('direct:text', 100, count) end,
  text = function(count) send_message('direct:text', 1000000, count) end,
  bytes = function(count) send_message('direct:bytes', 1000000, count) end,
}

add_route('direct:text', function(body) return Drover.Value.new_text(body:get_text(), -1) end)
add_route('direct:bytes', function(body) return Drover.Value.new_bytes(GLib.Bytes((body:read()))) end)
assert(context:start())
io.stdout:setvbuf('line')
print(_VERSION)
for line in io.lines() do
  local workload, count = line:match('(%a+) (%d+)')
  local start = GLib.get_monotonic_time()
  completed_count = 0
  workloads[workload](tonumber(count))
  print(completed_count .. ' ' .. (GLib.get_monotonic_time() - start) * 1000 / count)
end
assert(context:stop())
