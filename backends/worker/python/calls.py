"""What a case's function returns, as the arguments of a call. It needs neither JAX nor PyTorch."""

from typing import Any

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def positional(returned: Any) -> Arguments:
    return tuple(returned) if isinstance(returned, tuple | list) else (returned,), {}


def with_keywords(returned: Any) -> Arguments:
    match returned:
        case (tuple(args) | list(args), dict(keywords)):
            return tuple(args), keywords
        case dict(keywords):
            return (), keywords
    return positional(returned)
