"""Markup built from calls: `h.a(text, href=url)`. Every string is escaped; only `Markup` is not."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any
from urllib.parse import urlencode

_VOID = {"input", "link", "meta"}


class Markup(str):
    __slots__ = ()


def join(*children: Any) -> Markup:
    """Children are text, markup, numbers or iterables of them. None and False are left out."""
    return Markup(_render(children))


def _render(children: Iterable[Any]) -> str:
    parts: list[str] = []
    for child in children:
        if type(child) is Markup:
            parts.append(child)
        elif isinstance(child, (str, int, float)):
            parts.append("" if child is False else escape(str(child)))
        elif child is not None:
            parts.append(_render(child))
    return "".join(parts)


class _Builder:
    def __getattr__(self, name: str) -> Callable[..., Markup]:
        def element(*children: Any, **attributes: Any) -> Markup:
            """`class_` gives class, and `aria_label` gives aria-label."""
            opening = name + "".join(
                f' {key.rstrip("_").replace("_", "-")}="{"" if it is True else escape(str(it))}"'
                for key, it in attributes.items()
                if it is not None and it is not False
            )
            if name in _VOID:
                return Markup(f"<{opening}>")
            return Markup(f"<{opening}>{_render(children)}</{name}>")

        setattr(self, name, element)
        return element


h = _Builder()


def url(path: str, **query: Any) -> str:
    encoded = urlencode(
        {name: it for name, it in query.items() if it not in (None, "")}, doseq=True
    )
    return f"{path}?{encoded}" if encoded else path
