"""The way in for coding agents: the Model Context Protocol."""
