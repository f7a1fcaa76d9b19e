-- The test scenario that is implemented in every language. test_bindings.py checks its output.

local lgi = require 'lgi'
local Drover, GLib, GObject = lgi.require('Drover', '1.0'), lgi.GLib, lgi.GObject
local Scenario = lgi.package 'Scenario'
local TEST_TIMEOUT = 60000000

local function print_words(...)
  print(table.concat({...}, ' '))
end

-- A service whose pending work starts to drain only when the shutdown begins.
local BacklogService = Scenario:class('BacklogService', GObject.Object, {Drover.Service, Drover.ShutdownAware})
local pending = 3

function BacklogService.do_get_pending()
  return pending
end

function BacklogService:do_prepare()
  GLib.idle_add(GLib.PRIORITY_DEFAULT, function()
    pending = pending - 1
    if pending == 0 then self:notify_drained() end
    return pending > 0
  end)
end

function BacklogService.do_stop()
  print_words('service stopped with', pending, 'pending')
  return true
end

local Strategy = Scenario:class('Strategy', GObject.Object, {Drover.ShutdownStrategy})

function Strategy.do_shut_down(_, shutdown)
  print_words('custom strategy')
  shutdown:conclude()
end

local context = Drover.Context()
local retained, wrong_thread_count, sum, result, drained_count = {}, 0, 0, 0, 0

local function check_thread()
  if not GLib.MainContext.default():is_owner() then wrong_thread_count = wrong_thread_count + 1 end
end

local function uppercase_body(exchange)
  local text = exchange:get_body():get_text()
  check_thread()
  if text == 'throw' then error('deliberate failure') end
  if text == 'fail' then exchange:fail('refused') end
  table.insert(retained, exchange)
  exchange:set_body(Drover.Value.new_text(text:upper(), -1))
  return true
end

local function send_text(text)
  local exchange = Drover.Exchange.new()
  exchange:set_body(Drover.Value.new_text(text, -1))
  local routed, send_error = assert(context:send('direct:in', exchange, nil, 'ROUTED')):wait(TEST_TIMEOUT)
  if routed then return exchange:get_body():get_text() end
  return send_error.message == 'refused' and 'refused' or 'failed'
end

assert(context:load_file('scenario.properties'))
assert(context:add_service(BacklogService()))
context:set_shutdown_strategy(Strategy())
assert(context:add_route(Drover.RouteBuilder.new('direct:in')
  :step('threads')
  :process(Drover.Processor.new(uppercase_body))
  :step('setBody', '${body}!')))
assert(context:start())

local pool = assert(context:get_executor_manager():create_pool('work', 'work'))
local futures = {}

print_words('factory', pool:get_factory_name())
for i = 1, 10 do
  futures[i] = assert(pool:submit(function()
    check_thread()
    sum = sum + i * i
    return true
  end))
end
assert(Drover.Future.wait_all(futures, TEST_TIMEOUT))
print_words('sum', sum)
local failing_task = pool:submit(function() error('deliberate failure') end)
print_words('task', failing_task:wait(TEST_TIMEOUT) and 'completed' or 'failed')

local loop = GLib.MainLoop()

pool:submit(function()
  result = 7 * 7
  return true
end):wait_async(TEST_TIMEOUT, nil, function(_, async_result)
  print_words('future', Drover.Future.wait_finish(async_result) and result)
  loop:quit()
end)
loop:run()

print_words('route', send_text('hello'), send_text('throw'), send_text('fail'), send_text('again'))
collectgarbage()
print_words('retained', retained[1]:get_body():get_text())
for _ = 1, 5 do
  assert(pool:execute(function() drained_count = drained_count + 1 end))
end
assert(context:stop())
print_words('drained', drained_count)
print_words('wrong thread', wrong_thread_count)
