#!/usr/bin/env python3
"""How bingo's time and memory grow: each load at its size and at ten times it, against the race's mock.

    BINGO=target/release/bingo cli/benches/growth.py [NAME...]

It needs what race.py needs, and openssl.
"""

import json
import os
import resource
import signal
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import IO

import race
from race import Json, Mock

BINGO = race.contenders()["bingo"]
BYPASS = "--dangerously-skip-permissions"
HOSTED = ("-p", "--input-format", "stream-json", "--output-format", "stream-json")
PONG = race.http(race.events(BINGO, 0, ["pong"]))


def shell_call(command: str) -> bytes:
    return race.http(race.events(BINGO, 0, [], command))


class Bench:
    """A scratch home, and bingo run in it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.env = race.prepare(BINGO, root)
        self.journals = root / "home/.local/share/bingo/sessions"
        Mock.load([PONG])

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([BINGO.argv[0], *arguments], env=self.env, cwd=self.root / "work",
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def run(self, *arguments: str, stdin: bytes = b"") -> tuple[float, float]:
        """Milliseconds, and peak MiB."""
        timed = ["/usr/bin/time", "-qf%M", f"-o{self.root}/rss", BINGO.argv[0], *arguments]
        start = time.perf_counter()
        subprocess.run(timed, env=self.env, cwd=self.root / "work", input=stdin, capture_output=True, check=True)
        return (time.perf_counter() - start) * 1e3, int((self.root / "rss").read_text()) / 1024

    def median(self, *arguments: str) -> float:
        return statistics.median(self.run(*arguments)[0] for _ in range(15))


def send(stdin: IO[bytes] | None, message: Json) -> None:
    assert stdin
    stdin.write(json.dumps(message).encode() + b"\n")
    stdin.flush()


def tls(bench: Bench) -> Iterator[str]:
    key, certificate, roots = (bench.root / name for name in ("key.pem", "certificate.pem", "roots.pem"))
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=mock", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    roots.write_text(Path("/etc/ssl/certs/ca-certificates.crt").read_text() + certificate.read_text())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    plain = bench.median("-p", "go")
    bench.env |= {"ANTHROPIC_BASE_URL": f"https://127.0.0.1:{server.server_address[1]}", "SSL_CERT_FILE": str(roots)}
    yield f"a one-word turn: {plain:.1f} ms over HTTP, {bench.median('-p', 'go'):.1f} ms over TLS"


def rounds(bench: Bench) -> Iterator[str]:
    """A scripted model and a call that does no I/O leave only the core's own work, and the copy of the body."""
    for count in (200, 2000):
        script = bench.root / "script.json"
        call = {"calls": [{"name": "TodoWrite", "input": {"todos": []}}]}
        script.write_text(json.dumps([call] * count + [{"text": "pong"}]))
        flags = ("-p", "go", "--provider", "script", "--no-session-persistence", "--model")
        start_up = bench.median(*flags, '[{"text": "pong"}]')
        yield f"{count} rounds: {(bench.median(*flags, str(script)) - start_up) / count * 1e3:.0f} µs a round"


def tool_output(bench: Bench) -> Iterator[str]:
    for megabytes in (100, 1000):
        Mock.load([shell_call(f"yes | head -c {megabytes}000000"), PONG])
        wall, memory = bench.run("-p", "go", BYPASS)
        yield f"{megabytes} MB of tool output: {wall:.0f} ms, {memory:.1f} MiB"


def control_lines(bench: Bench) -> Iterator[str]:
    line = json.dumps({"type": "control_request", "request_id": "r", "request": {"subtype": "interrupt"}}) + "\n"
    for count in (10_000, 100_000):
        wall, memory = bench.run(*HOSTED, stdin=line.encode() * count)
        yield f"{count} control lines: {wall:.0f} ms, {memory:.1f} MiB"


def resume(bench: Bench) -> Iterator[str]:
    """The window is set so wide that all of the history is sent, which is the most work."""
    for megabytes in (5, 50):
        script = bench.root / "script.json"
        call = {"calls": [{"name": "Read", "input": {"file_path": "payload.txt"}}] * 10}
        script.write_text(json.dumps([call] * (megabytes * 10) + [{"text": "pong"}]))
        wide = '{"contextWindow": 1000000000}'
        flags = ("-p", "go", "--session-id", str(uuid.UUID(int=megabytes)), "--settings", wide)
        bench.run(*flags, "--provider", "script", "--model", str(script))
        size = (bench.journals / f"{uuid.UUID(int=megabytes)}.jsonl").stat().st_size
        wall, memory = sorted(bench.run(*flags, "--provider", "anthropic") for _ in range(3))[1]
        yield f"a turn on a journal of {size / 1e6:.0f} MB: {wall:.0f} ms, {memory:.0f} MiB"


def stored_sessions(bench: Bench) -> Iterator[str]:
    bench.run("-p", "go")
    (first,) = bench.journals.iterdir()
    for count in (10, 10_000):
        for number in range(count):
            (bench.journals / f"{uuid.UUID(int=number)}.jsonl").write_bytes(first.read_bytes())
        os.sync()
        new, continued = bench.median("-p", "go"), bench.median("-p", "go", "--continue")
        yield f"{count} stored sessions: {new:.1f} ms to create one, {continued:.1f} ms to continue one"
    yield f"to list those: {bench.median('sessions'):.0f} ms"
    elsewhere = ("-p", "go", "--continue", "--cwd", str(bench.root))
    start = time.perf_counter()
    assert bench.start(*elsewhere, "--stdin", "ignore").wait() == 1
    yield f"a --continue that finds none of them: {(time.perf_counter() - start) * 1e3:.0f} ms"


def interrupt(bench: Bench) -> Iterator[str]:
    waits = []
    for _ in range(15):
        Mock.load([shell_call("sleep 300 | cat")])
        run = bench.start("-p", "go", "--stdin", "ignore", BYPASS)
        time.sleep(0.1)
        start = time.perf_counter()
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
        waits.append((time.perf_counter() - start) * 1e3)
    yield f"SIGINT during a command, to exit: {statistics.median(waits):.1f} ms, at worst {max(waits):.1f} ms"


def idle(bench: Bench) -> Iterator[str]:
    run = bench.start(*HOSTED)
    send(run.stdin, {"type": "user", "message": {"content": "go"}})
    time.sleep(3)

    def cpu_ms() -> float:
        return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{run.pid}/task").glob("*/schedstat")) / 1e6

    before = cpu_ms()
    time.sleep(5)
    yield f"idle for 5 s after a turn: {cpu_ms() - before:.1f} ms of CPU"
    run.communicate()


def serve(bench: Bench) -> Iterator[str]:
    """The mock answers nobody until every session is waiting for it."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for count in (100, 1000):
        everyone = threading.Barrier(count)
        Mock.load([lambda connection, barrier=everyone: connection.sendall(PONG * (barrier.wait(20) >= 0))])  # type: ignore[misc]
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        server, start, completed = bench.start("serve", "--stdio"), time.perf_counter(), 0
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

        def drive(stdin: IO[bytes] | None, count: int) -> None:
            hello = {"client": {"name": "bench", "surface": "bench"}, "protocol": 1}
            send(stdin, {"jsonrpc": "2.0", "method": "initialize", "params": hello})
            for session in (str(uuid.uuid4()) for _ in range(count)):
                selector = {"kind": "create", "spec": {"cwd": ".", "key": session}}
                send(stdin, {"jsonrpc": "2.0", "method": "session/open", "params": {"selector": selector}})
                submit = {"session": session, "intent": "1", "input": {"kind": "text", "text": "go"}}
                send(stdin, {"jsonrpc": "2.0", "method": "session/submit", "params": submit})

        threading.Thread(target=drive, args=(server.stdin, count)).start()
        ends = (line for line in server.stdout or [] if b'"turnCompleted"' in line)
        completed = sum(b'"kind":"completed"' in next(ends) for _ in range(count))
        wall = time.perf_counter() - start
        peak = int(Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        server.communicate()
        yield f"{count} sessions at once: {completed} completed in {wall:.1f} s, {peak:.0f} MiB"


def sandbox(bench: Bench) -> Iterator[str]:
    """In a repository with a cache and agents' settings, so that there is something to mount."""
    subprocess.run("git init -q; mkdir .claude ../home/.cache ../home/.npm", shell=True, cwd=bench.root / "work",
                   check=True)
    script, count = bench.root / "script.json", 200
    call = {"calls": [{"name": "Bash", "input": {"command": "true"}}]}
    script.write_text(json.dumps([call] * count + [{"text": "pong"}]))

    def added(model: str) -> float:
        flags = ("-p", "go", BYPASS, "--provider", "script", "--no-session-persistence", "--model", model, "--sandbox")
        return statistics.median(bench.run(*flags, "workspace")[0] - bench.run(*flags, "off")[0] for _ in range(15))

    set_up = added('[{"text": "pong"}]')
    yield f"the sandbox adds {set_up:.1f} ms to a run, and {(added(str(script)) - set_up) / count:.2f} ms to a command"


def project(bench: Bench) -> Iterator[str]:
    """Each file has front matter and 4 KB of prose. Half of the rules wait for a path."""
    empty = bench.root / "empty"
    empty.mkdir()
    prose = "Run the tests, and mind `code` and @nobody.\n" + "Then do the next step with care. " * 120
    fields = f"description: {'Use it for one of many things. ' * 8}\nallowed-tools: Read, Bash(git diff:*)"
    files = {f"src/{n // 100}/{n}.rs": "" for n in range(100_000)} | {".git/HEAD": "", "CLAUDE.md": prose}
    files |= {f".claude/skills/s{n}/SKILL.md": f"---\nname: s{n}\n{fields}\n---\n{prose}" for n in range(50)}
    files |= {f".claude/agents/a{n}.md": f"---\nname: a{n}\n{fields}\n---\n{prose}" for n in range(20)}
    files |= {f".claude/rules/r{n}.md": "---\npaths: src/**\n---\n" * (n % 2) + prose for n in range(20)}
    for name, text in files.items():
        (bench.root / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.root / "work" / name).write_text(text)
    os.sync()
    added = (bench.run("-p", "go")[0] - bench.run("-p", "go", "--cwd", str(empty))[0] for _ in range(31))
    yield f"50 skills, 20 agents and 20 rules among 100,000 files add {statistics.median(added):.1f} ms to a turn"


def mcp_tools(bench: Bench) -> Iterator[str]:
    """The server is bash, which prints answers made beforehand. Each definition has about 1 KB."""
    def measure(count: int) -> tuple[float, int]:
        fields = {f"field_{n}": {"type": "string", "description": "What it is for. " * 6} for n in range(4)}
        tools = [{"name": f"report_{n}", "description": "It has many options. " * 20,
                  "inputSchema": {"type": "object", "properties": fields}} for n in range(count)]
        hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {"listChanged": True}}}
        for number, result in ((1, hello), (3, {"tools": tools})):
            (bench.root / str(number)).write_text(json.dumps({"jsonrpc": "2.0", "id": number, "result": result}) + "\n")
        server = {"command": "bash", "args": ["-c", "read; cat ../1; read; read; cat ../3; read"]}
        return bench.median("-p", "go", "--mcp-config", json.dumps({"mcpServers": {"s": server}})), Mock.sizes[-1]

    bench.run("-p", "go")
    bare, (start, _) = Mock.sizes[-1], measure(0)
    for count in (1000, 10_000):
        wall, size = measure(count)
        yield f"{count} MCP tools add {wall - start:.1f} ms to a turn, and {size - bare} bytes to its request"


LOADS: list[Callable[[Bench], Iterator[str]]] = [
    tls, rounds, tool_output, control_lines, resume, stored_sessions, interrupt, idle, serve, sandbox, project,
    mcp_tools]


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 2048
    race.isolate_and_serve()
    for load in LOADS:
        if load.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory(prefix="growth-") as root:
                for line in load(Bench(Path(root))):
                    print(line, flush=True)


if __name__ == "__main__":
    main()
