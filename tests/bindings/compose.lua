-- See compose.js.
local lgi = require('lgi')
local Drover, GObject = lgi.Drover, lgi.GObject

local function new_integer(number)
  return Drover.Future.new_for_value(GObject.Value(GObject.Type.INT, number))
end

local context = Drover.Context.new()
local pool = context:get_executor_manager():create_pool('compose', nil)
local six = pool:compute('MAIN_CONTEXT', nil, function() return new_integer(6) end)
local product = six:then_in_context(nil, function(source) return new_integer(source:get_value().value * 7) end)
assert(product:wait(-1, nil))
print(('product %d'):format(product:get_value().value))

local promise = Drover.Future.new_promise()
local failed = promise:then_in_context(nil, function(source) error(source:get_value().value) end)
local recovered = failed:catch_in_context(nil, function() return new_integer(1) end)
promise:resolve_value(GObject.Value(GObject.Type.STRING, 'broken'))
assert(recovered:wait(-1, nil))
print('recovered ' .. tostring(recovered:get_value().value == 1))

local group = Drover.TaskGroup.new(pool, 'DEFAULT', 2)
for number = 1, 3 do
  group:compute('MAIN_CONTEXT', nil, function() return new_integer(number * number) end)
end
assert(group:join(-1, nil))
local sum = 0
for _ = 1, 3 do
  sum = sum + group:wait_next(-1, nil):get_value().value
end
print(('sum %d'):format(sum))
