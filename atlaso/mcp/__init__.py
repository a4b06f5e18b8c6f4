"""The MCP server, by which an agent looks into the memory by itself."""
