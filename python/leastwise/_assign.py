"""Settings as attributes, so that one that is assigned takes effect or raises."""

import inspect
from collections.abc import Mapping
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_DECAYS = ("forgetting", "half_life")


def assignable(cls: _Class) -> _Class:
    """Makes a property of each argument of the constructor that is not an attribute already.

    The class has `settings`, and a method `_assign(name, value)` that applies a value or raises.
    """
    for name in inspect.signature(cls).parameters:
        if not hasattr(cls, name):
            setattr(cls, name, _setting(name))
    return cls


def _setting(name: str) -> property:
    return property(
        lambda model: model.settings[name],
        lambda model, value: model._assign(name, value),
        doc=f"The setting `{name}`. Assigning it takes effect or raises.",
    )


def replaced(settings: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
    """The settings with one changed. A forgetting factor and a half-life replace each other."""
    cleared = dict.fromkeys(_DECAYS) if name in _DECAYS and value is not None else {}
    return {**settings, **cleared, name: value}


def too_late(name: str) -> AttributeError:
    return AttributeError(
        f"{name} cannot change once the model has rows. Call reset() first, which forgets them"
    )
