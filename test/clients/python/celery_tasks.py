"""A Celery application, and a caller that checks what its worker does.

Worker: python -m celery -A celery_tasks worker
Caller: python celery_tasks.py

Both take the broker from CELERY_BROKER_URL, and start every name with PREFIX.
"""

import os
import time
from datetime import datetime, timedelta, timezone

from celery import Celery

PATIENCE_SECONDS = 30
PREFETCH = 2
PREFIX = os.environ["PREFIX"]

app = Celery("celery_tasks", backend="rpc://")
app.conf.update(
    task_default_queue=PREFIX + "tasks",
    control_exchange=PREFIX + "control",
    worker_pool="solo",
    worker_concurrency=1,
    worker_prefetch_multiplier=PREFETCH,
)


@app.task(name="add")
def add(a: int, b: int) -> int:
    return a + b


@app.task(name="clock")
def clock() -> float:
    return time.time()


def runs_tasks() -> None:
    results = [add.delay(n, n) for n in range(20)]
    sums = [result.get(timeout=PATIENCE_SECONDS) for result in results]
    assert sums == [2 * n for n in range(20)], sums


def runs_eta_tasks_when_due() -> None:
    eta = datetime.now(timezone.utc) + timedelta(seconds=0.5)
    for result in [clock.apply_async(eta=eta) for _ in range(3 * PREFETCH)]:
        early = eta.timestamp() - result.get(timeout=PATIENCE_SECONDS)
        assert early < 0.01, f"an ETA task ran {early} s early"


def runs_a_ready_task_while_eta_tasks_wait() -> None:
    """The worker holds ETA tasks unacked, and raises its prefetch for each.

    If the broker does not apply that to the running consumer, the ready task
    is stuck behind them for an hour.
    """
    waiting = 5 * PREFETCH
    for _ in range(waiting):
        clock.apply_async(countdown=3600)
    total = add.delay(1, 2).get(timeout=PATIENCE_SECONDS)
    assert total == 3, total

    # Remote control goes out by a fanout exchange and comes back by a direct one.
    replies = app.control.inspect(limit=1, timeout=PATIENCE_SECONDS).scheduled()
    held = [len(tasks) for tasks in replies.values()]
    assert held == [waiting], held


if __name__ == "__main__":
    runs_tasks()
    runs_eta_tasks_when_due()
    runs_a_ready_task_while_eta_tasks_wait()
