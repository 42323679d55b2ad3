"""The shop's MCP server, on stdio. Its orders and stock live in memory."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any, Callable

Json = dict[str, Any]

METHOD_NOT_FOUND = -32601
ORDERS: dict[str, Json] = {
    "A1001": {"item": "kettle", "paid_vnd": 450000, "status": "shipped", "arrives_in_days": 2},
    "A1002": {"item": "headphones", "paid_vnd": 1200000, "status": "delivered", "days_since_delivery": 9},
    "A1003": {"item": "laptop", "paid_vnd": 18500000, "status": "delivered", "days_since_delivery": 3},
}
STOCK = {"kettle": 14, "headphones": 0, "laptop": 3}
REFUNDED = dict.fromkeys(ORDERS, 0)


def order_status(order_id: str) -> Json:
    if order_id not in ORDERS:
        raise ValueError(f"There is no order {order_id}.")
    return ORDERS[order_id]


def inventory(item: str) -> Json:
    return {"item": item, "in_stock": STOCK.get(item.lower(), 0)}


def refund(order_id: str, amount_vnd: int) -> Json:
    left = order_status(order_id)["paid_vnd"] - REFUNDED[order_id]
    if not 0 < amount_vnd <= left:
        raise ValueError(f"Up to {left:,} VND can be refunded on {order_id}.")
    REFUNDED[order_id] += amount_vnd
    return {"receipt": f"R-{order_id}", "refunded_vnd": amount_vnd}


TOOLS: dict[str, Callable[..., Json]] = {tool.__name__: tool for tool in (order_status, inventory, refund)}


def call_tool(params: Json) -> Json:
    try:
        text, failed = json.dumps(TOOLS[params["name"]](**params.get("arguments", {}))), False
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        server = {"name": "shop", "version": "0.1.0"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": json.loads(Path(__file__).with_name("tools.json").read_text())}
    if method == "tools/call":
        return {"result": call_tool(params)}
    return {"error": {"code": METHOD_NOT_FOUND, "message": f"No method {method}."}}


def main() -> None:
    for request in map(json.loads, sys.stdin):
        # A notification has no id and gets no answer.
        if "id" in request:
            reply = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
