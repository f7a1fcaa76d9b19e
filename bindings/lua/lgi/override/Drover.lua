-- Lua overrides for Drover. lgi loads this file together with the typelib.

local Drover = require('lgi').Drover

-- Lua's incremental collector cannot keep up when most garbage has finalizers, as lgi's does. So each function that is
-- called once per task or message runs one collector step.
local function with_collector_step(call)
  return function(...)
    collectgarbage('step')
    return call(...)
  end
end

local new_processor = Drover.Processor._method.new

function Drover.Processor._method.new(step)
  return new_processor(with_collector_step(step))
end

Drover.Context._method.send = with_collector_step(Drover.Context._method.send)
Drover.Executor._method.execute = with_collector_step(Drover.Executor._method.execute)
Drover.Executor._method.submit = with_collector_step(Drover.Executor._method.submit)

-- lgi aborts the process on a function that takes a GError, so those are replaced.
local function fail(self, cause)
  return self:fail(type(cause) == 'string' and cause or cause.message)
end

Drover.Exchange._method.take_error = fail
Drover.Future._method.reject = fail

function Drover.Future._method.new_for_error(cause)
  local future = Drover.Future.new_promise()
  fail(future, cause)
  return future
end

-- lgi only logs an error that a callback raises, so the task or step would complete. This makes it fail.
local function catch_callback_errors(methods, name, callback_index)
  local method = methods[name]
  methods[name] = function(...)
    local arguments = { n = select('#', ...), ... }
    local callback = arguments[callback_index]
    arguments[callback_index] = function(source)
      local succeeded, result = pcall(callback, source)
      if succeeded then
        return result
      end
      return Drover.Future.new_for_error(tostring(result))
    end
    return method((table.unpack or unpack)(arguments, 1, arguments.n))
  end
end

for _, name in ipairs({ 'then_in_context', 'catch_in_context', 'finally_in_context' }) do
  catch_callback_errors(Drover.Future._method, name, 3)
end
catch_callback_errors(Drover.Executor._method, 'compute', 4)
catch_callback_errors(Drover.TaskGroup._method, 'compute', 4)

local function fail_as_unsupported()
  error('this method is for components, which cannot be written in Lua', 2)
end

Drover.Endpoint._method.set_health_error = fail_as_unsupported
Drover.Endpoint._method.store_message = fail_as_unsupported
