"""Arize Phoenix, on loopback alone and with no calls home. Arguments: a port and a folder."""

import os
import sys

os.environ.update(
    PHOENIX_HOST="127.0.0.1",
    PHOENIX_PORT=sys.argv[1],
    PHOENIX_WORKING_DIR=sys.argv[2],
    PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
    PHOENIX_ALLOWED_SANDBOX_PROVIDERS="NONE",
    PHOENIX_DISABLE_AGENT_ASSISTANT="true",
    PHOENIX_TELEMETRY_ENABLED="false",
)

from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main


async def stay_closed(server):
    """Its gRPC port would be open on every interface, whatever the host."""


GrpcServer.__aenter__ = stay_closed
sys.argv[1:] = ["serve"]
main()
