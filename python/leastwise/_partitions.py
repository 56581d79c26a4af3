"""A Dask frame's partitions, fixed once and read no sooner than they can be used.

Dask's optimiser may fuse a frame's partitions, and does so differently once columns are dropped.
Two views of one frame are then cut at different rows, so all the tasks of one job must come from
one `Partitions`.

Left alone, Dask also reads every partition while they wait for their states, and spills them to
disk.
"""

from typing import Any

import dask
from dask.delayed import delayed
from dask.optimization import cull
from distributed import futures_of

_task: Any = delayed
_cull: Any = cull
_futures_of: Any = futures_of


class _Recipe:
    """The tasks that make one partition, hidden from the scheduler."""

    def __init__(self, graph: Any, key: Any) -> None:
        self.graph, self.key = graph, key


def _read(recipe: _Recipe, _gate: None) -> Any:
    return dask.get(recipe.graph, recipe.key)  # type: ignore[attr-defined]


def _is_ready(_state: Any) -> None:
    """Stands for a state, so that the state itself need not travel to the reader."""


class Partitions:
    def __init__(self, frame: Any) -> None:
        frame = frame.optimize()
        self.tasks: list[Any] = frame.to_delayed(optimize_graph=False)
        self.divisions = frame.divisions
        graph = dict(self.tasks[0].__dask_graph__())
        self._recipes: list[_Recipe] = []
        taken = 0
        # Partitions that are in memory already, or share work as after a shuffle, are left to Dask.
        for task in [] if len(self) == 1 or _futures_of(frame) else self.tasks:
            self._recipes.append(_Recipe(_cull(graph, [task.key])[0], task.key))
            if (taken := taken + len(self._recipes[-1].graph)) > len(graph):
                self._recipes = []
                break

    def __len__(self) -> int:
        return len(self.tasks)

    def after(self, state: Any, index: int) -> Any:
        """The task of a partition, which waits for that of a state."""
        if not self._recipes:
            return self.tasks[index]
        return _task(_read)(self._recipes[index], _task(_is_ready)(state))
