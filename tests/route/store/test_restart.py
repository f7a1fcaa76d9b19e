"""The drover command stores what a stop would drop, and restores it, with default settings."""

from http_fixture import DroverServer, needs_http, route

JOIN_ORDERS = {
    "aggregate": {
        "correlationExpression": {"constant": "all"},
        "aggregationStrategy": {"type": "StringAggregationStrategy", "properties": {"delimiter": "+"}},
        "completionSize": 4,
        "steps": [{"log": "batch ${body}"}],
    }
}


@needs_http
def test_accepted_orders_survive_a_restart(drover):
    orders = route("platform-http:/orders", JOIN_ORDERS, id="orders")
    with DroverServer(drover, orders) as first:
        for order in ("apples", "pears", "plums"):
            first.get_text("/orders", "POST", order)
    assert "orders: 0 completed, 0 failed, 3 abandoned (all stored)" in first.running.output
    assert "apples" not in first.running.output

    with DroverServer(drover, orders) as second:
        second.get_text("/orders", "POST", "figs")
        second.running.wait_for_line("batch apples+pears+plums+figs")
    assert "Restoring 3 stored messages" in second.running.output

    with DroverServer(drover, orders) as third:
        assert "stored" not in third.running.output
