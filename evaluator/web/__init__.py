"""HTTP on both sides: messages, routing, auth, the WSGI and ASGI edges, and the clients."""
