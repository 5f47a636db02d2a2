"""Where a set's tasks run. Building and routing are written once, over this."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from kdstore.building.budget import memory_bytes

Result = TypeVar("Result")


class Executor:
    """Runs tasks in this process, one after another, each on all of the caller's threads."""

    remote = False

    def run(self, tasks: Iterable[tuple[int | None, Callable[[], Result]]]) -> Iterator[Result]:
        """The results, in order. A task may run twice. Those with the same number like to run in one place."""
        return (task() for _, task in tasks)

    def each(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """`run` for tasks that may go anywhere."""
        return self.run((None, task) for task in tasks)

    def threads(self, asked: int | None) -> int | None:
        """For one task."""
        return asked

    def memory(self, asked: Any) -> int:
        """For one task, in bytes."""
        return memory_bytes(asked)

    def close(self) -> None:
        pass
