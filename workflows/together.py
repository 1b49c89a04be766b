"""Runs steps side by side."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def together(*steps: Awaitable[T]) -> list[T]:
    """As `asyncio.gather`, but when one step raises the others are cancelled, and so are their jobs."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
