"""Where in the image the cells of a network's feature maps lie.

They are not always spread evenly over it. A ResNet's strided convolutions centre the first cell on
the first pixel, so its maps lie half a cell up and to the left, which would displace every pRF.
"""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import nn

from neurocomp.networks.runner import Runner

_WINDOWED = (nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d)


def cell_centres(runner: Runner) -> dict[int, np.ndarray]:
    """For each side of map that a convolution or pooling makes, its cells' centres along one axis.

    They run from 0 to 1 across the input. The first module to make a map of a side decides them.
    """
    size = runner.network.input_size
    centres = {size: (np.arange(size) + 0.5) / size}

    def note(module: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if not (inputs and isinstance(output, torch.Tensor)):
            return
        before, after = inputs[0].shape[-1], output.shape[-1]
        if before not in centres or after >= before or after in centres:
            return
        kernel, stride, dilation, padding = (
            np.ravel(getattr(module, name, 1))[-1]
            for name in ("kernel_size", "stride", "dilation", "padding")
        )
        padding = 0 if isinstance(padding, str) else padding  # "same" would keep the size.
        span = (kernel - 1) * dilation
        if not padding and not getattr(module, "ceil_mode", False):
            # TensorFlow's "same" padding is added within the module, and the odd pixel goes last.
            padding = max((after - 1) * stride + span + 1 - before, 0) // 2
        first, second = centres[before][:2]
        centres[after] = first + (second - first) * (np.arange(after) * stride + span / 2 - padding)

    with ExitStack() as hooks:
        for module in runner.network.module.modules():
            if isinstance(module, _WINDOWED):
                hooks.enter_context(module.register_forward_hook(note))
        runner.run(runner.prepare(torch.zeros(1, 3, size, size)), runner.shapes, lambda *_: None)
    return centres
