-- Reads a task count from each input line and runs that many tasks. test_bindings.py measures the RSS between lines.

local Drover = require('lgi').require('Drover', '1.0')
local context = Drover.Context()
local pool = assert(context:get_executor_manager():create_fixed_pool('workload', 2))

assert(context:add_route(Drover.RouteBuilder.new('direct:in'):process(Drover.Processor.new(function()
  return true
end))))
assert(context:start())
for line in io.lines() do
  local run_count = 0
  for _ = 1, tonumber(line) / 100 do
    local futures = {}
    for i = 1, 100 do
      futures[i] = pool:submit(function()
        run_count = run_count + 1
        return true
      end)
    end
    assert(Drover.Future.wait_all(futures, -1))
    assert(context:send('direct:in', Drover.Exchange.new(), nil, 'ROUTED'):wait(-1))
  end
  print(run_count)
  io.stdout:flush()
end
assert(context:stop())
