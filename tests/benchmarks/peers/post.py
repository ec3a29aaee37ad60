import http.client
import os
import threading

local = threading.local()


def post(body):
    """On a kept connection, as our dispatcher does."""
    if not hasattr(local, "connection"):
        local.connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["PEER_PORT"]))
    local.connection.request(
        "POST", "/evaluate", body.encode(), {"Content-Type": "application/json"}
    )
    return local.connection.getresponse().read().decode()
