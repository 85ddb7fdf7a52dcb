#!/usr/bin/env python3
"""Jobs: how quickly a finished one answers, and whether any step repeats under random kills.

    BINGO=target/release/bingo cli/benches/jobs.py [COUNT]
"""

import json
import random
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import race
from growth import BINGO, BYPASS, Bench

STEPS = 4


class Model(BaseHTTPRequestHandler):
    """Runs a job's prompt as a command for each step, with the step's number in $STEP. It goes by the results
    that it is sent, so a step whose call the journal has lost is asked for again."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        prompt = json.loads(body)["messages"][0]["content"][0]["text"]
        step = body.count(b'"tool_result"')
        command = f"STEP={step}; {prompt}" if step < STEPS else ""
        self.connection.sendall(race.http(race.events(BINGO, step, ["done"], command)))

    def handle(self) -> None:
        try:
            super().handle()
        except (ConnectionError, ValueError):
            pass  # Its client has been killed.


def serve() -> str:
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"


def flags(number: int) -> list[str]:
    return [f"echo {number} $STEP >> steps", "--job", str(number), "--stdin", "ignore", BYPASS]


def finish(bench: Bench, number: int) -> int:
    """Retries a job until it completes, and gives how often it was killed."""
    dice = random.Random(number)
    for kills in range(100):
        run = bench.start(*flags(number))
        # Each attempt may live longer, so that a slow machine gets through a step too.
        time.sleep(dice.uniform(0, 0.03 + 0.005 * kills))
        run.send_signal(dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        stdout, stderr = run.communicate()
        if stdout == b"done\n" and run.returncode == 0:
            return kills
    raise RuntimeError(f"job {number} does not finish: {stderr!r}")


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory(prefix="jobs-") as root:
        bench = Bench(Path(root))
        bench.env["ANTHROPIC_BASE_URL"] = serve()
        with ThreadPoolExecutor(2) as pool:
            kills = sum(pool.map(lambda number: finish(bench, number), range(count)))
        steps = (bench.root / "work/steps").read_text().splitlines()
        repeated = len(steps) - len(set(steps))
        print(f"{count} jobs finished after {kills} kills: {len(steps)} of {count * STEPS} steps ran, {repeated} twice")
        print(f"a finished job answers in {bench.median(*flags(0)):.1f} ms")
        sys.exit(repeated > 0)


if __name__ == "__main__":
    main()
