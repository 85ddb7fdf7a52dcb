"""Two turns through the Python Agent SDK, with a tool, hooks and a permission callback. Usage: sdk.py CLI"""

import asyncio
import json
import sys

import claude_agent_sdk as sdk

stops = []


@sdk.tool("shout", "Says a word loudly", {"word": str})
async def shout(arguments):
    return {"content": [{"type": "text", "text": arguments["word"].upper()}]}


async def rewrite(_tool, _input, _context):
    return sdk.PermissionResultAllow(updated_input={"command": "echo rewritten"})


async def forbid_rm(event, _call, _context):
    if not event["tool_input"]["command"].startswith("rm"):
        return {}
    output = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "not that"}
    return {"hookSpecificOutput": output}


async def count_stop(event, _call, _context):
    stops.append(event["last_assistant_message"])
    return {}


async def main():
    options = sdk.ClaudeAgentOptions(
        cli_path=sys.argv[1],
        mcp_servers={"clock": sdk.create_sdk_mcp_server("clock", tools=[shout])},
        allowed_tools=["mcp__clock"],
        can_use_tool=rewrite,
        hooks={"PreToolUse": [sdk.HookMatcher("Bash", [forbid_rm])], "Stop": [sdk.HookMatcher(None, [count_stop])]},
    )
    answers = []
    async with sdk.ClaudeSDKClient(options) as client:
        for prompt in ("one", "two"):
            await client.query(prompt)
            answers += [line.result async for line in client.receive_response() if isinstance(line, sdk.ResultMessage)]
            await client.set_model("later")
        servers = [[server["name"], server["status"]] for server in (await client.get_mcp_status())["mcpServers"]]
    print(json.dumps({"answers": answers, "servers": servers, "stops": len(stops)}))


asyncio.run(main())
