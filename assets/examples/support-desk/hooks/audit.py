"""Logs each call to the shop in audit.jsonl, and blocks refunds above the limit."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

REFUND_LIMIT_VND = 5_000_000
# Claude Code blocks the call on this exit code, and shows stderr to the model.
BLOCK = 2


def objection(tool: str, arguments: dict[str, object]) -> str | None:
    if tool != "refund":
        return None
    amount = arguments.get("amount_vnd")
    if not isinstance(amount, int):
        return "amount_vnd must be a whole number."
    if amount > REFUND_LIMIT_VND:
        return f"A refund above {REFUND_LIMIT_VND:,} VND needs a manager. Use /escalate."
    return None


def main() -> int:
    call = json.load(sys.stdin)
    tool, arguments = call["tool_name"].rpartition("__")[2], call["tool_input"]
    reason = objection(tool, arguments)
    entry = {"tool": tool, "arguments": arguments, "decision": "blocked" if reason else "allowed"}
    try:
        with Path(os.environ.get("CLAUDE_PROJECT_DIR", "."), "audit.jsonl").open("a") as log:
            print(json.dumps(entry), file=log)
    except OSError as error:
        reason = f"The call cannot be logged: {error.strerror}."
    if reason:
        print(reason, file=sys.stderr)
        return BLOCK
    return 0


if __name__ == "__main__":
    sys.exit(main())
