"""An event loop in a thread of its own, which also works in a notebook, whose thread already runs one."""

import asyncio
import queue
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from afml.engines.interface import Request, Result

T = TypeVar("T")
Finished = tuple[Request, Result]

GATHER_SECONDS = 0.005
"""Work and results cross between the threads in batches. One at a time takes a tenth more CPU."""


class Worker:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.waiting: list[Coroutine[Any, Any, None]] = []
        self.tasks: set[asyncio.Task[None]] = set()
        self.finished: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()
        self.error: BaseException | None = None

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """From the caller's thread. It begins with the next `results`, which raises if the work does."""
        self.waiting.append(work)

    def _hand_over(self) -> None:
        waiting, self.waiting = self.waiting, []
        self.loop.call_soon_threadsafe(lambda: [self.spawn(work) for work in waiting])

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """From within the loop, and at once."""
        task = self.loop.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.finished.put(error)

    def put(self, finished: Finished) -> None:
        self.finished.put(finished)

    def results(self, timeout: float) -> list[Finished]:
        """All that has finished, waiting this long for the first."""
        if self.error:
            raise self.error
        self._hand_over()
        try:
            items = [self.finished.get(timeout=timeout)]
        except queue.Empty:
            return []
        time.sleep(GATHER_SECONDS)
        items += [self.finished.get() for _ in range(self.finished.qsize())]
        results = [item for item in items if not isinstance(item, BaseException)]
        self.error = next((item for item in items if isinstance(item, BaseException)), None)
        if self.error and not results:
            raise self.error
        return results  # what is done gets saved before an error is raised

    def cancel(self) -> None:
        async def cancel_all() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        while self.waiting:
            self.waiting.pop().close()
        self.wait_for(cancel_all())
        self.finished, self.error = queue.SimpleQueue(), None

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
