"""What the axes of a layer's output mean, and how it is pooled over the image."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from neurocomp.errors import InputError

Axes = Literal[
    "units", "tokens", "channels first", "channels last", "channels, positions", "unknown"
]
_IN_WORDS = {
    "channels first": "channels, rows, columns",
    "channels last": "rows, columns, channels",
}


@dataclass(frozen=True)
class Layout:
    """The meaning of a layer's axes for one image.

    They are (units,), (tokens, channels) or (channels, positions). A map is (channels, rows,
    columns) or (rows, columns, channels).
    """

    axes: Axes
    # The numbers of tokens before and after the patches. They are class and register tokens.
    n_leading: int = 0
    n_trailing: int = 0
    class_token: int | None = None  # its place among the tokens
    pool: str = "none"  # how these units were pooled from the layer

    @classmethod
    def of_shape(cls, shape: tuple[int, ...]) -> Layout:
        """What a shape alone shows. A map's two equal sides are its rows and its columns."""
        match shape:
            case () | (_,):
                return cls("units")
            case (_, _):
                return cls("tokens")
            case (channels, rows, columns) if rows == columns != channels:
                return cls("channels first")
            case (rows, columns, channels) if rows == columns != channels:
                return cls("channels last")
        return cls("unknown")

    def after(self, pool: str) -> Layout:
        """The layout once `pool` has been applied."""
        return self if pool == "none" else Layout("units", pool=pool)

    def in_words(self) -> str:
        """The axes for a table, as in `tokens (1 class, 4 other, patches), channels`."""
        if self.axes != "tokens":
            return _IN_WORDS.get(self.axes, self.axes)
        if not (n_special := self.n_leading + self.n_trailing):
            return "tokens, channels"
        n_class = int(self.class_token is not None)
        kinds = [f"{n} {x}" for n, x in [(n_class, "class"), (n_special - n_class, "other")] if n]
        return f"tokens ({', '.join(kinds)}, patches), channels"

    def pooled_shape(self, shape: tuple[int, ...], pool: str) -> tuple[int, ...]:
        """The shape for one image after `pool`. A pooling that the layer lacks is an error."""
        if pool == "none" or self.axes == "units":
            return shape
        if self.axes == "unknown":
            raise InputError(
                f"It is not clear which axis holds the channels of its shape {shape}, or which "
                "tokens are patches, so it cannot be pooled. Choose other layers, or --pool none."
            )
        if pool == "cls" and self.class_token is None:
            raise InputError("It has no class token, which --pool cls needs. Use mean or none.")
        return (shape[-1 if self.axes in ("tokens", "channels last") else 0],)

    def grid(self, shape: tuple[int, ...]) -> tuple[int, int, int] | None:
        """A layer's (rows, columns, channels), or None if it has no positions."""
        if self.axes == "channels first":
            grid = shape[1], shape[2], shape[0]
        elif self.axes == "channels last":
            grid = shape[0], shape[1], shape[2]
        elif self.axes == "tokens":
            side = math.isqrt(n_patches := shape[0] - self.n_leading - self.n_trailing)
            grid = (side, side, shape[1]) if side**2 == n_patches else (1, 1, shape[1])
        else:
            return None
        return grid if grid[0] * grid[1] > 1 else None

    def by_position(self, x: Any) -> Any:
        """An array or a tensor (images, ...) with a `grid`, as (images, positions, channels)."""
        if self.axes == "tokens":
            return x[:, self.n_leading : x.shape[1] - self.n_trailing]
        if self.axes == "channels last":
            return x.reshape(len(x), -1, x.shape[-1])
        return x.reshape(*x.shape[:2], -1).swapaxes(1, 2)

    def pooled(self, x: Any, pool: str) -> Any:
        """Pool an array or a tensor (images, ...) to (images, channels).

        `mean` averages over positions or patches, without class and register tokens. `cls` takes
        the class token. `none` changes nothing, and neither pooling changes a vector of units.
        """
        if pool == "none" or self.axes == "units":
            return x
        if pool == "cls":
            return x[:, self.class_token]
        if self.axes == "tokens":
            return x[:, self.n_leading : x.shape[1] - self.n_trailing].mean(1)
        return x.mean((1, 2) if self.axes == "channels last" else tuple(range(2, x.ndim)))
