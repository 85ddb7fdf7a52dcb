// One turn through the TypeScript Agent SDK, with two MCP servers, a subagent and a typed answer.
// Usage: node sdk.mjs CLI INSTALLED
import console from "node:console";
import { createRequire } from "node:module";
import { argv } from "node:process";

const [cli, installed] = argv.slice(2);
const find = createRequire(installed).resolve;
const sdk = await import(find("@anthropic-ai/claude-agent-sdk"));
const { z } = await import(find("zod"));

const shout = sdk.tool("shout", "Says a word loudly", { word: z.string() }, async ({ word }) => ({
  content: [{ type: "text", text: word.toUpperCase() }],
}));
const messages = sdk.query({
  prompt: "go",
  options: {
    pathToClaudeCodeExecutable: cli,
    allowedTools: ["mcp__clock__shout", "mcp__all__*"],
    mcpServers: {
      clock: sdk.createSdkMcpServer({ name: "clock", tools: [shout] }),
      all: { command: `${installed}node_modules/.bin/mcp-server-everything` },
    },
    agents: { poet: { description: "Writes poems", prompt: "You write poems." } },
    outputFormat: { type: "json_schema", schema: { type: "object", required: ["n"] } },
  },
});
const seen = { fromSubagent: false };
for await (const message of messages) {
  seen.fromSubagent ||= Boolean(message.parent_tool_use_id);
  seen.value ??= message.structured_output;
}
console.log(JSON.stringify(seen));
