"""Small things that every kind of model uses."""

import operator
import warnings
from collections.abc import Iterable


class NotFittedError(ValueError, AttributeError):
    """The model has seen no data, so it does not know its shape yet."""


class Text(str):
    """Text that a notebook shows as it would be printed."""

    __repr__ = str.__str__


def stat_names(stats: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys([stats] if isinstance(stats, str) else stats))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def warn_of_withheld(withheld: int, stand_in: str = "null", stacklevel: int = 3) -> None:
    """By default, the warning points at whoever called the function that calls this."""
    if withheld:
        warnings.warn(
            f"{count(withheld, 'prediction')} withheld, as far outside anything seen and unsure, "
            f"and given as {stand_in}. With withhold=False, every prediction is given",
            RuntimeWarning,
            stacklevel,
        )


def whole(name: str, value: int, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number < 2**63:
        raise ValueError(f"{name} must be at least {least} and under 2**63, not {value}")
    return number


def thread_count(threads: int | None) -> int:
    """0 stands for all cores."""
    return 0 if threads is None else whole("threads", threads, 1)
