#!/usr/bin/env python3
"""Race headless coding agents against a loopback mock model: wall, CPU and peak RSS.

    cli/benches/install-peers
    [PEERS_DIR=DIR] [BINGO=path/to/bingo] cli/benches/race.py [-n 5] [-c codex,pi] [-w a,b] [--json]

Linux only; needs unshare, ip and GNU time. It re-executes itself in new network and PID
namespaces, so a contender sees only the mock and nothing outlives the race.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PORT = 18080  # Always free: the network namespace is ours.
URL, KEY, PROMPT = f"http://127.0.0.1:{PORT}", "dummy-key", "Do the task."
PAYLOAD = "".join(f"payload line {i:03} ".ljust(63, "x") + "\n" for i in range(128))  # 8 KiB
Json = dict[str, Any]
Reply = bytes | Callable[[socket.socket], None]  # A whole HTTP response, or code that sends one.


@dataclass(frozen=True)
class Contender:
    argv: list[str]  # The prompt is appended.
    api: str = "messages"  # Or "responses".
    tool: str = ""  # Name of the shell tool; empty when there is none.
    tool_input: Callable[[str], Json] = lambda command: {"command": command}
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # Relative to HOME.


CODEX_CONFIG = f"""model = "mock"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, daemon_updates = false }}
[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
PI_CONFIG = {"providers": {"mock": {
    "baseUrl": URL, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "mock"}]}}}
ZEROSTACK_CONFIG = f"""enable-exa-mcp = false
custom_providers.mock = {{ provider_type = "anthropic", base_url = "{URL}", api_key_env = "MOCK_KEY" }}
"""
OPENCODE_CONFIG = {
    "model": "mock/mock", "autoupdate": False, "share": "disabled", "permission": "allow",
    "provider": {"mock": {"npm": "@ai-sdk/anthropic", "models": {"mock": {}},
                          "options": {"baseURL": f"{URL}/v1", "apiKey": KEY}}}}


def contenders() -> dict[str, Contender]:
    """Every contender, installed or not."""
    npm = Path(os.environ.get("PEERS_DIR", f"{tempfile.gettempdir()}/bingo-peers")).resolve() / "node_modules"
    codex = f"{npm}/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
    # Claude Code refuses --dangerously-skip-permissions to root, so allow the one tool.
    claude = [f"{npm}/@anthropic-ai/claude-code-linux-x64/claude", "--allowedTools", "Bash",
              "--permission-mode", "dontAsk", "--model", "mock", "-p"]
    anthropic = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": KEY}
    claude_env = anthropic | dict.fromkeys(
        ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER",
         "DISABLE_ERROR_REPORTING"], "1")
    opencode_off = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"]
    return {
        "curl": Contender([shutil.which("curl") or "", "-sSfN", f"{URL}/v1/messages", "-d"]),
        "floor": Contender([str(npm.with_name("floor"))], tool="Bash"),
        "bingo": Contender([os.path.abspath(os.environ.get("BINGO", "")), "--print", "--model",
                            "mock", "--dangerously-skip-permissions"], tool="Bash", env=anthropic),
        "codex": Contender([codex, "exec", "--skip-git-repo-check"], "responses", "exec_command",
                           lambda command: {"cmd": command}, {"MOCK_KEY": KEY},
                           {".codex/config.toml": CODEX_CONFIG}),
        "pi": Contender([f"{npm}/.bin/pi", "--model", "mock/mock", "-p"], tool="bash",
                        env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
                        files={".pi/agent/models.json": json.dumps(PI_CONFIG)}),
        "opencode": Contender(  # --title saves the model call that would name the session.
            [f"{npm}/opencode-linux-x64/bin/opencode", "run", "--title", "race"], tool="bash",
            tool_input=lambda command: {"command": command, "description": "run"},
            env={f"OPENCODE_DISABLE_{x}": "1" for x in opencode_off} | {"npm_config_offline": "true"},
            files={".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG)}),
        "zerostack": Contender(
            [str(npm.with_name("bin") / "zerostack"), "--provider", "mock", "--model", "mock", "--max-agent-turns",
             "1000", "--dangerously-skip-permissions", "-p"],
            tool="bash", env={"MOCK_KEY": KEY}, files={".config/zerostack/config.toml": ZEROSTACK_CONFIG}),
        "claude": Contender(claude, tool="Bash", env=claude_env),
        "claude-bare": Contender([*claude, "--bare"], tool="Bash", env=claude_env),
    }


@dataclass(frozen=True)
class Workload:
    deltas: list[str]  # The final reply.
    rounds: int = 0  # Tool rounds before it.
    command: str = ""
    output: str = ""  # What every tool result must contain.


WORKLOADS = {
    "a": Workload(["pong"]),
    "b": Workload(["finished"], 50, "true"),
    "c": Workload([f"w{i} " for i in range(49_999)] + ["finished"]),
    "d": Workload(["finished"], 200, "cat payload.txt", PAYLOAD.strip()),
}


def events(c: Contender, n: int, deltas: list[str], command: str = "") -> list[bytes]:
    """The SSE events of reply number n: a shell call if there is a command, else text."""
    arguments = json.dumps(c.tool_input(command))
    usage = {"input_tokens": 10, "output_tokens": 5}  # Small, so that nobody compacts.
    out: list[tuple[str, Json]]
    if c.api == "messages":
        block: Json = {"type": "text", "text": ""}
        parts = [{"type": "text_delta", "text": d} for d in deltas]
        if command:
            block = {"type": "tool_use", "id": f"toolu_{n}", "name": c.tool, "input": {}}
            parts = [{"type": "input_json_delta", "partial_json": arguments}]
        message: Json = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": "mock",
                   "content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
        stop = {"stop_reason": "tool_use" if command else "end_turn", "stop_sequence": None}
        out = [("message_start", {"message": message}),
               ("content_block_start", {"index": 0, "content_block": block}),
               *[("content_block_delta", {"index": 0, "delta": p}) for p in parts],
               ("content_block_stop", {"index": 0}),
               ("message_delta", {"delta": stop, "usage": usage}), ("message_stop", {})]
    else:
        start: Json = {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": []}
        item = start | {"content": [{"type": "output_text", "text": "".join(deltas)}]}
        if command:
            start = item = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}",
                            "name": c.tool, "arguments": arguments}
        where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        done = {"id": f"resp_{n}", "status": "completed", "usage": usage | {"total_tokens": 15}}
        out = [("response.created", {"response": {"id": f"resp_{n}"}}),
               ("response.output_item.added", {"output_index": 0, "item": start}),
               *[("response.output_text.delta", where | {"delta": d}) for d in deltas],
               ("response.output_item.done", {"output_index": 0, "item": item}),
               ("response.completed", {"response": done})]
    return [f"event: {k}\ndata: {json.dumps({'type': k} | v)}\n\n".encode() for k, v in out]


def http(parts: list[bytes], status: str = "200 OK", kind: str = "text/event-stream") -> bytes:
    body = b"".join(parts)
    head = f"HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n"
    return head.encode() + body


class Mock(BaseHTTPRequestHandler):
    """Answers model request i with replies[i], repeating the last. Parses no request body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    replies: list[Reply] = []
    sizes: list[int] = []  # Body bytes of each model request so far.
    last = b""  # Body of the latest.

    @classmethod
    def load(cls, replies: list[Reply]) -> None:
        cls.replies, cls.sizes, cls.last = replies, [], b""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply: Reply = http([], "404 Not Found")
        if self.command == "POST" and self.path.split("?")[0].endswith(("/messages", "/responses")):
            reply = Mock.replies[min(len(Mock.sizes), len(Mock.replies) - 1)]
            Mock.sizes.append(len(body))
            Mock.last = body
        self.connection.sendall(reply) if isinstance(reply, bytes) else reply(self.connection)

    do_GET = do_HEAD = do_POST

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            pass  # A client may hang up whenever it likes.


def isolate_and_serve() -> None:
    """Re-execute as PID 1 of namespaces that hold only loopback, then start the mock."""
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        if os.environ.get("RACE_ISOLATED"):
            sys.exit("the network namespace holds more than loopback")
        flags = ["--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        flags += ["--map-root-user"] if os.getuid() else []
        os.execvpe("unshare", ["unshare", *flags, sys.executable, *sys.argv],
                   os.environ | {"RACE_ISOLATED": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def prepare(c: Contender, root: Path) -> dict[str, str]:
    """Make a scratch home, work and tmp under root; return the contender's whole environment."""
    files = {f"home/{k}": v for k, v in c.files.items()} | {"work/payload.txt": PAYLOAD}
    for name, text in (files | {"home/.keep": "", "tmp/.keep": ""}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
    return c.env | {"HOME": f"{root}/home", "TMPDIR": f"{root}/tmp", "SHELL": "/bin/bash",
                    "PATH": f"{node}:/usr/bin:/bin", "LANG": "C.UTF-8"}


def tool_results(body: bytes) -> list[Json]:
    request = json.loads(body)
    blocks = request.get("input") or [
        b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]]
    return [b for b in blocks if b.get("type") in ("tool_result", "function_call_output")]


def verify(c: Contender, w: Workload, code: int, stdout: str) -> str:
    """Why the run that just ended does not count; empty when it does."""
    if code != 0:
        return f"exit {code} after {len(Mock.sizes)} requests"
    if len(Mock.sizes) != w.rounds + 1:
        return f"{len(Mock.sizes)} requests, expected {w.rounds + 1}"
    if ("".join(w.deltas) if c.tool else w.deltas[-1]) not in stdout:
        return "final text missing from stdout"
    results = tool_results(Mock.last) if w.rounds else []
    wanted = json.dumps(w.output)[1:-1]
    good = sum(not r.get("is_error") and wanted in json.dumps(r) for r in results)
    return "" if good == w.rounds else f"{good} good tool results, expected {w.rounds}"


def measure(c: Contender, w: Workload, replies: list[Reply], root: Path, limit: float) -> Json:
    # GNU time does the wait4 for RSS: a direct child would inherit Python's high-water mark.
    argv = ["/usr/bin/time", "-qf%M", f"-o{root}/rss", *c.argv, PROMPT]
    env = prepare(c, root)
    Mock.load(replies)
    with open(root / "stdout", "wb") as out, open(root / "stderr", "wb") as err:
        start = time.perf_counter()
        child = subprocess.Popen(argv, env=env, cwd=root / "work", stdin=subprocess.DEVNULL,
                                 stdout=out, stderr=err, start_new_session=True)
        watchdog = threading.Timer(limit, os.killpg, (child.pid, signal.SIGKILL))
        watchdog.start()
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        watchdog.cancel()
    child.returncode = os.waitstatus_to_exitcode(status)
    if why := verify(c, w, child.returncode, (root / "stdout").read_text(errors="replace")):
        return {"error": f"{why}; stderr ends {(root / 'stderr').read_bytes()[-300:]!r}"}
    return {"wall_ms": wall * 1e3, "cpu_ms": (usage.ru_utime + usage.ru_stime) * 1e3,
            "rss_mib": int((root / "rss").read_text()) / 1024, "first_request_bytes": Mock.sizes[0]}


def race(table: dict[str, Contender], key: str, runs: int, scratch: Path, limit: float) -> list[Json]:
    """One row for each contender that can do the workload: medians, or its first failure."""
    w = WORKLOADS[key]
    scripts: dict[str, list[Reply]] = {
        name: [*(http(events(c, n, [], w.command)) for n in range(w.rounds)),
               http(events(c, w.rounds, w.deltas))]
        for name, c in table.items() if name != ("curl" if w.rounds else "floor")}
    seen: dict[str, list[Json]] = {name: [] for name in scripts}
    for _ in range(runs):
        for name, done in seen.items():
            if not done or "error" not in done[-1]:
                done.append(measure(table[name], w, scripts[name], scratch / name, limit))
    rows = []
    for name, done in seen.items():
        row = done[-1]
        if "error" not in row:
            row = {k: round(statistics.median(run[k] for run in done), 1) for k in row}
            row["walls_ms"] = sorted(round(run["wall_ms"], 1) for run in done)
        rows.append({"workload": key, "contender": name} | row)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description="Race headless coding agents against a mock.")
    parser.add_argument("-n", "--runs", type=int, default=5)
    parser.add_argument("-c", "--contenders", default=",".join(contenders()))
    parser.add_argument("-w", "--workloads", default=",".join(WORKLOADS))
    parser.add_argument("--timeout", type=float, default=120, help="seconds allowed for one run")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    args = parser.parse_args()
    isolate_and_serve()
    asked = {name: contenders()[name] for name in args.contenders.split(",")}
    table = {name: c for name, c in asked.items() if os.path.isfile(c.argv[0])}
    for name in asked.keys() - table.keys():
        print(f"skipping {name}: not installed", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="race-") as tmp:
        race(table, "a", 1, Path(tmp), args.timeout)  # Untimed: first-run setup, page cache.
        rows = [row for key in args.workloads.split(",")
                for row in race(table, key, args.runs, Path(tmp), args.timeout)]
    if args.json:
        print(json.dumps(rows, indent=1))
    else:
        print("| load | contender | wall ms (min-max) | CPU ms | RSS MiB | request 1, bytes |")
        print("|---" * 6 + "|")
        for r in rows:
            print(f"| {r['workload']} | {r['contender']} |", r.get("error") or (
                f"{r['wall_ms']} ({r['walls_ms'][0]}-{r['walls_ms'][-1]}) | {r['cpu_ms']} | "
                f"{r['rss_mib']} | {r['first_request_bytes']:.0f}"), "|")
    return int(not rows or any("error" in r for r in rows))


if __name__ == "__main__":
    sys.exit(main())
