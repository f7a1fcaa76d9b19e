"""See compose.js."""

import gi

gi.require_version("Drover", "1.0")
from gi.repository import Drover  # noqa: E402


def raise_value(source: Drover.Future) -> None:
    raise ValueError(source.get_value())


context = Drover.Context.new()
pool = context.get_executor_manager().create_pool("compose", None)
product = pool.compute(lambda: [6]).then(lambda source: source.get_value()[0] * 7, pool).finally_(lambda source: None)
product.wait()
print("product", product.get_value())

promise = Drover.Future.new_promise()
recovered = promise.then(raise_value, pool).catch(lambda source: "broken" in source.get_error().message)
promise.resolve_value("broken")
recovered.wait()
print("recovered", str(recovered.get_value()).lower())

with Drover.TaskGroup.new(pool, Drover.TaskGroupFlags.DEFAULT, 2) as group:
    for number in [1, 2, 3]:
        group.compute(lambda number=number: number * number)
print("sum", sum(future.get_value() for future in group))
