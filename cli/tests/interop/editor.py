"""An editor made of ACP's official client, whose types must keep every field that bingo sends."""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

RESULTS = {
    "initialize": schema.InitializeResponse,
    "session/new": schema.NewSessionResponse,
    "session/load": schema.LoadSessionResponse,
    "session/resume": schema.ResumeSessionResponse,
    "session/list": schema.ListSessionsResponse,
    "session/close": schema.CloseSessionResponse,
    "session/prompt": schema.PromptResponse,
    "session/set_mode": schema.SetSessionModeResponse,
    "session/set_config_option": schema.SetSessionConfigOptionResponse,
}
PARAMS = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "elicitation/create": schema.CreateFormSessionElicitationRequest,
}
methods, received = {}, []


def observe(event):
    if event.direction == "incoming":
        received.append(event.message)
    elif "method" in event.message:
        methods[event.message.get("id")] = event.message["method"]


def check_whole(message):
    if "method" in message:
        kind, body = PARAMS[message["method"]], message["params"]
    else:
        kind, body = RESULTS[methods[message["id"]]], message["result"]
    kept = kind.model_validate(body).model_dump(mode="json", by_alias=True, exclude_unset=True)
    assert kept == body, (kept, body)


class Editor:
    async def session_update(self, **_):
        pass

    async def request_permission(self, session_id, tool_call, options, **_):
        if tool_call.title == "touch never":
            await self.agent.cancel(session_id=session_id)
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=options[0].option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, **_):
        return schema.AcceptElicitationResponse(action="accept", content={"answer": "red"})


async def main():
    editor, place = Editor(), {"cwd": os.getcwd(), "mcp_servers": []}
    bingo = Path(sys.argv[1]).resolve()
    options = {"env": os.environ, "observers": [observe], "use_unstable_protocol": True}
    async with acp.spawn_agent_process(editor, str(bingo), "acp", **options) as (agent, _):
        editor.agent = agent
        capabilities = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}})
        await agent.initialize(protocol_version=1, client_capabilities=capabilities)
        session = {"session_id": (await agent.new_session(**place)).session_id}
        await agent.set_config_option(config_id="effort", value="low", **session)
        selection = schema.TextResourceContents(uri="file:///a", text="b")
        blocks = [schema.TextContentBlock(text="go"), schema.EmbeddedResourceContentBlock(resource=selection)]
        reasons = [(await agent.prompt(prompt=blocks, **session)).stop_reason for _ in range(2)]
        await agent.set_session_mode(mode_id="plan", **session)
        await agent.close_session(**session)
        titles = [it.title for it in (await agent.list_sessions()).sessions]
        await agent.load_session(**place, **session)
        await agent.resume_session(**place, **session)
    for message in received:
        check_whole(message)
    kinds = {it["params"]["update"]["sessionUpdate"] for it in received if it.get("method") == "session/update"}
    print(json.dumps({"reasons": reasons, "sessions": len(titles), "updates": sorted(kinds)}))


asyncio.run(main())
