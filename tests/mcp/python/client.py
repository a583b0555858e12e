"""List a server's tools, make some calls, and print what was seen as JSON.

Usage: client.py PROGRAM_OR_URL REVISION CALLS
"""

import asyncio
import json
import sys

from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult
from pydantic import BaseModel


def plain(model: BaseModel) -> object:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def decide(context: object, params: ElicitRequestParams) -> ElicitResult:
    if "666" in params.message:
        return ElicitResult(action="decline")
    return ElicitResult(action="accept", content={})


async def visit(server: str, revision: str, calls: str) -> dict[str, object]:
    results: list[object] = []
    steps: list[str | None] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(message)

    async with Client(
        server if server.startswith("http") else StdioServerParameters(command=server),
        mode="legacy" if revision < "2026" else "auto",
        elicitation_callback=decide,
        read_timeout_seconds=60,
    ) as client:
        tools = (await client.list_tools()).tools
        for name, arguments in json.loads(calls):
            try:
                result = await client.call_tool(name, arguments, progress_callback=note)
                results.append(plain(result))
            except MCPError as error:
                results.append({"code": error.code})
        return {
            "revision": client.protocol_version,
            "tools": [plain(tool) for tool in tools],
            "results": results,
            "progress": steps,
        }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(visit(*sys.argv[1:]))))
