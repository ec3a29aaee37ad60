"""A route table. One `*` in a path stands for any text, slashes included."""

from typing import Generic, TypeVar

from .messages import HttpError

T = TypeVar("T")


class Router(Generic[T]):
    def __init__(self, *routes: tuple[str, str, T]) -> None:
        self._exact: dict[str, dict[str, T]] = {}
        self._wild: dict[tuple[str, str], dict[str, T]] = {}
        for method, path, target in routes:
            prefix, star, suffix = path.partition("*")
            if star:
                methods = self._wild.setdefault((prefix, suffix), {})
            else:
                methods = self._exact.setdefault(path, {})
            methods[method] = target
            if method == "GET":
                methods["HEAD"] = target

    def match(self, method: str, path: str) -> tuple[T, tuple[str, ...]]:
        """The route's target, and the text that its `*` stood for."""
        methods, arguments = self._find(path)
        if method not in methods:
            raise HttpError(405, "method not allowed", ("Allow", ", ".join(methods)))
        return methods[method], arguments

    def _find(self, path: str) -> tuple[dict[str, T], tuple[str, ...]]:
        if path in self._exact:
            return self._exact[path], ()
        for (prefix, suffix), methods in self._wild.items():
            middle = path[len(prefix) : len(path) - len(suffix)]
            if middle and path.startswith(prefix) and path.endswith(suffix):
                return methods, (middle,)
        raise HttpError(404, "no such route")
