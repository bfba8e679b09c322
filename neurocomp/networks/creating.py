"""Call a library's constructor repeatably, and make random weights fit to be a baseline."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from neurocomp.errors import InputError

_LAYER_SCALE = re.compile(r"(^|\.)(gamma(_\d)?|layer_scale(_parameter)?|lambda_?\d)$")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's generator for this block, and give the caller's back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def create[T](name: str, construct: Callable[[], T], seed: int | None) -> T:
    """Call `construct` with torch's generator seeded, and report a failure as an InputError.

    With a `seed`, the result is taken to be a network with random weights.
    """
    with seeded(seed or 0):
        try:
            made = construct()
        except InputError:
            raise
        except Exception as error:  # the libraries pass on their HTTP clients' errors
            raise InputError(
                f"Could not load {name}: {str(error).strip().partition(chr(10))[0]}\n"
                "Without a network, run `neurocomp fetch` for this model on a machine that has one."
            ) from error
    if seed is not None and isinstance(made, nn.Module):
        _open_residual_branches(made)
    return made


def _open_residual_branches(module: nn.Module) -> None:
    """Training recipes start residual branches at zero, which would leave only the shortcuts."""
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d) and part.affine and not part.weight.any():
            nn.init.ones_(part.weight)
    for key, gain in module.named_parameters():
        if _LAYER_SCALE.search(key) and gain.abs().max() < 1e-3:
            nn.init.ones_(gain)
