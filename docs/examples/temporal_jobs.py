#!/usr/bin/env python3
"""Fans tasks out over Temporal workers, each task one `bingo --job`.

    pip install temporalio
    BINGO_HOME=/shared/bingo temporal_jobs.py worker [BINGO FLAGS...]    # on each machine
    temporal_jobs.py run NAME < tasks.json                               # [{"prompt": ..., "cwd": ...}]

TEMPORAL_ADDRESS names the server.
"""

import asyncio
import json
import os
import sys
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.worker import Worker

QUEUE = "bingo"
# Another try may get past these. Any other code needs a person, or a higher limit.
RETRYABLE = {"RATE_LIMITED", "SERVER_ERROR", "OFFLINE", "TIMEOUT", "SESSION_LOCKED", "STORAGE", "INTERRUPTED"}


@dataclass
class Task:
    prompt: str
    cwd: str


@activity.defn
async def run_job(key: str, task: Task) -> str:
    # With this, bingo gets SIGTERM if the worker dies, and lets go of the job for the next try.
    tied = ["setpriv", "--pdeathsig", "TERM"]
    flags = [f"--job={key}", f"--cwd={task.cwd}", "--output-format=stream-json", *sys.argv[2:]]
    pipe = asyncio.subprocess.PIPE
    bingo = await asyncio.create_subprocess_exec(*tied, "bingo", *flags, stdin=pipe, stdout=pipe)
    output = asyncio.ensure_future(bingo.communicate(task.prompt.encode()))
    try:
        # A cancellation arrives in answer to a heartbeat.
        while not (await asyncio.wait([output], timeout=1))[0]:
            activity.heartbeat()
    except asyncio.CancelledError:
        bingo.terminate()
        await output
        raise
    if bingo.returncode not in (0, 1):
        raise ApplicationError(f"bingo ended with {bingo.returncode}", type="INTERRUPTED")
    result = json.loads(output.result()[0].splitlines()[-1])
    if result["is_error"]:
        code = result["error_code"]
        raise ApplicationError(result["errors"][0], type=code, non_retryable=code not in RETRYABLE)
    return str(result["result"])


@workflow.defn
class FanOut:
    @workflow.run
    async def run(self, tasks: list[Task]) -> list[dict[str, str]]:
        return await asyncio.gather(*(self.one(index, task) for index, task in enumerate(tasks)))

    async def one(self, index: int, task: Task) -> dict[str, str]:
        try:
            answer = await workflow.execute_activity(
                run_job,
                # The key is the same at every try, and on every worker.
                args=[f"{workflow.info().workflow_id}/{index}", task],
                start_to_close_timeout=timedelta(hours=1),
                heartbeat_timeout=timedelta(seconds=10),
                retry_policy=RetryPolicy(maximum_attempts=20),
            )
        except ActivityError as failure:
            if not isinstance(failure.cause, ApplicationError):
                raise
            return {"error": str(failure.cause)}
        return {"answer": answer}


async def main() -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    match sys.argv[1:]:
        case ["worker", *_]:
            await Worker(client, task_queue=QUEUE, workflows=[FanOut], activities=[run_job],
                         max_concurrent_activities=4).run()
        case ["run", name]:
            tasks = [Task(**task) for task in json.load(sys.stdin)]
            print(json.dumps(await client.execute_workflow(FanOut.run, tasks, id=name, task_queue=QUEUE)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    asyncio.run(main())
