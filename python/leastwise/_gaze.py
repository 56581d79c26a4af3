"""The memory that also predicts the next saccade."""

import operator
import os
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array
from ._memory import Label, Places

Rule = Literal["learned", "repeat"]


class Prediction(NamedTuple):
    """Where the gaze goes next."""

    place: Label | None
    """The place, or None for unknown."""
    saccade: Array
    """The next position less the present one."""
    confidence: float
    """The confidence in the place."""
    exploratory: bool
    """Whether the saccade is random, because this visit has fewer than two positions."""


class GazeMemory(_native.GazeMemory, Places):
    """Recognises places, and predicts the next saccade at each from where the gaze has been.

    Parameters
    ----------
    seed : int or None, default 0
        Of the exploratory saccades. None gives different ones on every run.
    rule : {"learned", "repeat"}, default "learned"
        "repeat" predicts the last saccade again. "learned" adds a correction, which recursive least
        squares learns from every place, starting from zero and in any units.
    exploration : float, default 0.1
        The standard deviation of an exploratory saccade on each axis.
    ridge, normalize, forgetting, threshold, threads
        As for `Memory`.

    Examples
    --------
    >>> import leastwise as lw
    >>> gaze, view = lw.GazeMemory(), [1.0, -2.0, 0.5]
    >>> gaze.observe(view, [10, 10]), gaze.predict(view).exploratory
    (0, True)
    >>> gaze.observe(view, [13, 11]), gaze.predict(view).saccade
    (0, array([3., 1.]))
    """

    def __init__(
        self,
        *,
        seed: int | None = 0,
        rule: Rule = "learned",
        exploration: float = 0.1,
        ridge: float = 30.0,
        normalize: bool = True,
        forgetting: float = 1.0,
        threshold: float = 0.8,
        threads: int | None = None,
    ) -> None:
        if rule not in ("learned", "repeat"):
            raise ValueError(f"rule must be 'learned' or 'repeat', not {rule!r}")
        seed = int.from_bytes(os.urandom(8), "little") if seed is None else operator.index(seed)
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed}")
        settings = ridge, bool(normalize), forgetting, threshold
        self._start(settings, rule == "repeat", exploration, seed)
        self.threads = threads

    def observe(self, pattern: ArrayLike, position: ArrayLike, new_visit: bool = False) -> Label:
        """Recognise the place or make a new one, append `position` to its history, and return it.

        With `new_visit`, the jump from the place's last position is not a saccade.
        """
        return self._observe(pattern, position, bool(new_visit))

    def predict(self, pattern: ArrayLike) -> Prediction:
        """The next saccade at the place that `pattern` shows. It stores nothing."""
        return Prediction(*self._predict(pattern))

    def history(self, place: Label) -> Array:
        """A row for each of a place's positions, oldest first."""
        positions, axes = self._history(place)
        return positions.reshape(-1, axes)

    seed = property(doc="The seed is used up at the start, so it can be neither read nor set.")

    @property
    def rule(self) -> Rule:
        """How saccades are predicted."""
        return "repeat" if self._gaze_settings()[0] else "learned"

    @property
    def exploration(self) -> float:
        """The standard deviation of an exploratory saccade on each axis."""
        return self._gaze_settings()[1]
