"""A WSGI server in which no client can hold a thread.

One thread waits on every socket. Each connection is a generator (see `visit`) that runs until it
would block, and says what it needs next: to read, to write, or a worker for the application.
"""

import logging
import selectors
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

from ..threads import Pool
from .visit import Need, Visit
from .wsgi import Application

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 1024
MAX_SPOOLED_BYTES = 2 * 1024**3
_WORKERS = 32
_EVENTS = {Need.READ: selectors.EVENT_READ, Need.WRITE: selectors.EVENT_WRITE}


class Server:
    def __init__(self, host: str, port: int, application: Application) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
        self.server_port: int = self._listener.getsockname()[1]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"
        self._application = application
        self._room = _most_connections()
        self._pools = {Need.WORKER: Pool(_WORKERS), Need.PROBE_WORKER: Pool(1)}
        # These wait on their sockets, and the one that has waited longest comes first.
        self._waiting: dict[Visit, None] = {}
        self._returned: SimpleQueue[tuple[Visit, Need]] = SimpleQueue()
        self._bell, self._ringer = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        self._stopping, self._serving = False, threading.Lock()
        for it in (self._listener, self._bell, self._ringer):
            it.setblocking(False)
        for it in (self._listener, self._bell):
            self._selector.register(it, selectors.EVENT_READ)

    def serve_forever(self, poll_interval: float = 0.5) -> None:
        with self._serving:
            next_sweep = 0.0
            while not self._stopping:
                for key, _ in self._selector.select(poll_interval):
                    if key.fileobj is self._listener:
                        self._accept()
                    elif key.fileobj is self._bell:
                        self._bell.recv(4096)
                    elif key.data in self._waiting:  # It may just have made room for another.
                        self._route(self._release(key.data), _step(key.data))
                while not self._returned.empty():
                    self._route(*self._returned.get())
                if time.monotonic() >= next_sweep:
                    self._sweep()
                    next_sweep = time.monotonic() + poll_interval

    def shutdown(self) -> None:
        self._stopping = True
        with self._serving:
            pass

    def server_close(self) -> None:
        for visit in list(self._waiting):
            self._drop(visit)
        while not self._returned.empty():
            self._returned.get()[0].close()
        for it in (self._selector, self._listener, self._bell, self._ringer):
            it.close()

    def _accept(self) -> None:
        if not self._room and self._waiting:
            # The larger kind gives way, so that neither idlers nor slow uploads shut the other out.
            idle = [it for it in self._waiting if not it.is_wanted]
            busy = [it for it in self._waiting if it.is_wanted]
            self._drop(max(idle, busy, key=len)[0])
        if self._room:
            with suppress(OSError):
                link, address = self._listener.accept()
                visit = Visit(link, address, self._application)
                self._room -= 1
                return self._route(visit, _step(visit))
        time.sleep(0.001)  # The backlog keeps the client until there is room or a descriptor.

    def _route(self, visit: Visit, need: Need) -> None:
        if need is Need.NOTHING:
            visit.close()
            self._room += 1
        elif need in self._pools:
            self._pools[need].submit(partial(self._work, visit))
        else:
            self._waiting[visit] = None
            self._selector.register(visit.link, _EVENTS[need], visit)

    def _work(self, visit: Visit) -> None:
        need = _step(visit)
        if self._stopping:
            return visit.close()
        if need is Need.NOTHING:
            visit.close()  # The client need not wait for the other thread to wake.
        self._returned.put((visit, need))
        with suppress(OSError):  # The bell is ringing already, or the server has stopped.
            self._ringer.send(b"!")

    def _release(self, visit: Visit) -> Visit:
        del self._waiting[visit]
        self._selector.unregister(visit.link)
        return visit

    def _drop(self, visit: Visit) -> None:
        self._route(self._release(visit), Need.NOTHING)

    def _sweep(self) -> None:
        now, spooled = time.monotonic(), 0
        for visit in reversed(list(self._waiting)):
            spooled += visit.spooled
            if visit.deadline < now or (visit.spooled and spooled > MAX_SPOOLED_BYTES):
                self._drop(visit)


def _step(visit: Visit) -> Need:
    try:
        return next(visit.steps, Need.NOTHING)
    except OSError:  # A client that hung up is not news.
        return Need.NOTHING
    except Exception:
        log.exception("a connection failed")
        return Need.NOTHING


def _most_connections() -> int:
    """Each connection may have a spool file too, and half of the descriptors are left free."""
    if sys.platform == "win32":
        return 500  # Its select() takes 512 sockets.
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_CONNECTIONS if limit < 0 else min(MAX_CONNECTIONS, limit // 4)
