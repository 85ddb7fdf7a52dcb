"""Runs the Temporal recipe on a real server with two workers, and kills one while its jobs are in a step."""

import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "cli/benches"))
import jobs  # noqa: E402

RECIPE = [sys.executable, ROOT / "docs/examples/temporal_jobs.py"]
STEPS = Path("steps")


def start(stack, *argv, **more):
    process = stack.enter_context(subprocess.Popen(argv, **{"stdout": sys.stderr} | more))
    stack.callback(process.kill)
    return process


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def steps():
    return STEPS.read_text().splitlines() if STEPS.exists() else []


with socket.create_server(("127.0.0.1", 0)) as free:
    port = str(free.getsockname()[1])
os.environ |= {"TEMPORAL_ADDRESS": f"127.0.0.1:{port}", "ANTHROPIC_BASE_URL": jobs.serve()}
# The second step lasts until the worker is dead.
step = "echo {} $STEP >> steps; [ $STEP != 1 ] || until [ -e killed ]; do sleep 0.1; done"
tasks = [{"prompt": step.format(number), "cwd": os.getcwd()} for number in range(6)]
Path("tasks.json").write_text(json.dumps([*tasks, {"prompt": "go", "cwd": "/absent"}]))

with ExitStack() as stack:
    start(stack, sys.argv[1], "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)
    ready = [sys.argv[1], "operator", "namespace", "describe", "--namespace", "default"]
    wait_until(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
    # A worker takes four tasks at once, so with all six in their second step each has some.
    workers = [start(stack, *RECIPE, "worker", "--allowed-tools=Bash") for _ in range(2)]
    run = start(stack, *RECIPE, "run", "night", stdin=stack.enter_context(open("tasks.json")), stdout=subprocess.PIPE)
    wait_until(lambda: len(steps()) == 12)
    lists = Path(f"/proc/{workers[0].pid}/task").glob("*/children")
    its_jobs = [os.pidfd_open(int(pid)) for children in lists for pid in children.read_text().split()]
    assert its_jobs
    workers[0].kill()
    # Each of the worker's threads may send its signal, so a job ends either as interrupted or as lost.
    wait_until(lambda: len(select.select(its_jobs, [], [], 0)[0]) == len(its_jobs))
    Path("killed").touch()
    *answers, refused = json.loads(run.communicate(timeout=120)[0])

assert answers == [{"answer": "done"}] * 6 and "INVALID_INPUT" in refused["error"], (answers, refused)
assert sorted(steps()) == [f"{number} {step}" for number in range(6) for step in range(jobs.STEPS)], steps()
print("6 jobs finished, 1 was refused, and no step ran twice")
