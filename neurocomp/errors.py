"""The error that a user can mend, and the wording that such errors share."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_OUT_OF_MEMORY = (
    "OutOfMemoryError",  # CUDA
    "out of memory",  # CUDA and MPS
    "allocate memory",  # the CPU, on Linux and macOS
    "not enough memory",  # the CPU, on Windows
    "Invalid buffer size",  # MPS
    "_ALLOC_FAILED",  # cuBLAS and its like
    "_ALLOCATION_FAILED",  # cuDNN
)


class InputError(ValueError):
    """A wrong option, or a file that is missing, unreadable or ambiguous."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin an error raised in this block with the file or model that it concerns."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{subject}: "):  # A reader within the block has named it.
            raise
        raise InputError(f"{subject}: {error}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, the system or torch could not get memory, on any device."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    # torch raises a RuntimeError, which has a type of its own only for its CUDA allocator.
    text = f"{type(error).__name__} {error}"
    return isinstance(error, RuntimeError) and any(sign in text for sign in _OUT_OF_MEMORY)


def require_positive(**options: float | None) -> None:
    """Refuse an option that is given, but is not a finite number above 0."""
    for name, value in options.items():
        if value is not None and not 0 < value < float("inf"):
            raise InputError(f"{name} must be above 0, not {value}.")


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names with commas, cut short after `limit`."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def choose(what: str, value: str, allowed: Iterable[str], hint: str = "") -> str:
    """Return the member of `allowed` that `value` names, in any letter case.

    Otherwise raise an error that lists the near matches.
    """
    names = list(allowed)
    if value in names:
        return value
    by_folded = {name.casefold(): name for name in names}
    folded = str(value).casefold()
    if folded in by_folded:
        return by_folded[folded]
    from difflib import get_close_matches

    near = [by_folded[name] for name in get_close_matches(folded, by_folded, n=4)]
    sentences = [f"Unknown {what} {value!r}."]
    if near:
        sentences.append(f"Did you mean {' or '.join(near)}?")
    if not near or len(names) <= 12:
        sentences.append(f"Choose from: {listing(names)}.")
    raise InputError(" ".join([*sentences, hint]).strip())
