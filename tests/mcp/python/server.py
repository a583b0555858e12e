"""A server on stdio, or with --http on a free port of loopback, which it prints."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("test", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def is_set(name: str) -> bool:
    """Say whether an environment variable is set."""
    return name in os.environ


@server.tool()
def pid() -> int:
    """Give the id of this process."""
    return os.getpid()


@server.tool()
def fail() -> None:
    """Fail."""
    raise ToolError("Out of stock.")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def hang() -> None:
    """Never answer."""
    await asyncio.Event().wait()


@server.tool()
def die() -> None:
    """Exit in the middle of the call."""
    os._exit(1)


if __name__ == "__main__":
    if "--http" in sys.argv:
        listener = socket.create_server(("127.0.0.1", 0))
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([listener])
    else:
        server.run()
