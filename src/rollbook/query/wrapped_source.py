"""The base of every source that shows another one changed, such as smoothed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast

from rollbook.core.model import Series, Source


class WrappedSource:
    """Whatever a subclass does not define is the inner source's."""

    def __init__(self, inner: Source, *transforms: str) -> None:
        self.inner, self.transforms = inner, (*inner.transforms, *transforms)

    def change(self) -> object:
        """A value whose `repr` says exactly how it changes the data. Without one, nothing of it is cached."""
        return None

    def before_smoothing(self) -> Source:
        return cast(Source, self)

    def smoothed(self, stretches: Iterable[Series]) -> Iterable[Series]:
        """Does to points that were worked out from `before_smoothing` what it does to logged ones."""
        return stretches

    def fingerprint(self) -> str | None:
        inner = None if self.change() is None else self.inner.fingerprint()
        return inner and f"{inner} {type(self).__name__} {self.change()!r}"

    def as_of_now(self) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        # `inner` is not there yet while a copy is unpickled, and its way of being pickled is its own.
        if name == "inner" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.inner, name)
