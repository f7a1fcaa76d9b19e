"""A pool factory in Python."""

import queue

from gi.repository import Drover, GObject


class Runner(Drover.Runner):
    def __init__(self) -> None:
        super().__init__()
        self._tasks: queue.SimpleQueue[Drover.Task | None] = queue.SimpleQueue()
        self._pool_size = 0

    def do_configure(self, profile: Drover.ThreadPoolProfile) -> None:
        self._pool_size = profile.get_pool_size()

    def do_resume(self) -> bool:
        return all(self.start_thread(self._run_worker) for _ in range(self._pool_size))

    def do_push(self, task: Drover.Task, sequence: int) -> None:
        self._tasks.put(task.copy())

    def do_take_back(self) -> tuple[bool, Drover.Task]:
        try:
            return True, self._tasks.get_nowait()
        except queue.Empty:
            return False, Drover.Task()

    def do_stop(self) -> None:
        self._tasks.put(None)

    def _run_worker(self) -> None:
        while task := self._tasks.get():
            self.run(task)
        self._tasks.put(None)


class Factory(GObject.Object, Drover.ThreadPoolFactory):
    def do_create_runner(self, profile: Drover.ThreadPoolProfile) -> Drover.Runner:
        return Runner()
