"""Pages as trees, read as a user would read them, with no browser."""

from html.parser import HTMLParser
from urllib.parse import urlsplit
from xml.etree.ElementTree import TreeBuilder

from evaluator.server.application import Operator
from evaluator.settings import Settings

_VOID = ("input", "link", "meta")


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()
        self.handle_data, self.handle_endtag = self.tree.data, self.tree.end

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag in _VOID:
            self.tree.end(tag)


def parse(markup):
    parser = _Parser()
    parser.feed(markup)
    return parser.tree.close()


def text(node):
    return "".join(node.itertext())


def having(node, name):
    """The elements of a class."""
    return [it for it in node.iter() if name in it.get("class", "").split()]


def percent(node, attribute):
    return float(node.get(attribute).removesuffix("%"))


class Dashboard:
    def __init__(self, db, **settings):
        self._app = Operator(db, Settings(admin_key="key", **settings))

    def open(self, link):
        statuses, target = [], urlsplit(link)
        environ = {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": target.path,
            "QUERY_STRING": target.query,
            "HTTP_AUTHORIZATION": "Bearer key",
        }
        body = b"".join(self._app(environ, lambda status, headers: statuses.append(status)))
        assert statuses == ["200 OK"], body
        return parse(body.decode())

    def cards(self, link):
        return {text(it.find(".//h2")): it for it in having(self.open(link), "card")}

    def listed(self, link):
        """The ids on every page of a list of sessions."""
        page = self.open(link)
        older = [it.get("href") for it in page.iter("a") if text(it) == "Older"]
        return {text(it) for it in having(page, "id")}.union(*map(self.listed, older))
