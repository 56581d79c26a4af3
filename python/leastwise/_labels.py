"""The labels of rows and columns. Values go by position, so labels that disagree are refused."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def labels(values: Any, is_row: bool) -> list[str]:
    """The labels of a frame's columns, or of a series or its items, as text."""
    if isinstance(values, np.ndarray | list | tuple):
        return []
    if hasattr(values, "columns"):
        is_arrow = hasattr(type(values), "column_names")
        return [str(name) for name in (values.column_names if is_arrow else values.columns)]
    if is_row:
        return [str(name) for name in values.index] if _is_pandas(values) else []
    name = getattr(values, "name", None)
    return [name] if isinstance(name, str) and name else []


def check_columns(name: str, given: Sequence[str], known: Sequence[str]) -> None:
    """Refuses columns that are labelled otherwise than the model's."""
    # A single column cannot be out of order.
    if len(known) < 2 or not given or given == known:
        return
    # pandas numbers the columns that have no names. That says nothing about columns that have.
    for numbered, named in ((given, known), (known, given)):
        is_default = list(numbered) == [str(position) for position in range(len(numbered))]
        if is_default and not any(label.isdigit() for label in named):
            return
    raise ValueError(f"the columns of {name} are {given}, but the model's are {known}")


def check_terms(settings: Mapping[str, Any], features: Sequence[str]) -> None:
    """Refuses a ridge or a prior from pandas whose index is not the features."""
    for name in ("ridge", "prior"):
        if _is_pandas(values := settings[name]):
            check_columns(name, [str(label) for label in values.index], features)


def check_rows(**arguments: Any) -> None:
    """Refuses pandas objects whose indexes differ."""
    indexes = [(name, values.index) for name, values in arguments.items() if _is_pandas(values)]
    for name, index in indexes[1:]:
        first, wanted = indexes[0]
        # Lengths that differ have a message of their own.
        if len(index) != len(wanted) or index.equals(wanted) or list(index) == list(wanted):
            continue
        can_align = index.is_unique and wanted.isin(index).all()
        by_label = f"To match rows by label, pass {name}.loc[{first}.index]. " if can_align else ""
        raise ValueError(
            f"{first} and {name} have different indexes. {by_label}"
            f"If the rows are meant to match by position, pass {name}.to_numpy()"
        )


def _is_pandas(values: Any) -> bool:
    return hasattr(values, "iloc")
