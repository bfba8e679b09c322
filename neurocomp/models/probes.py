"""Networks and pRF models, made ready for the invariance tests."""

from dataclasses import replace
from typing import Any

import torch

from neurocomp.invariance.probes import Probe
from neurocomp.labelled.images import load_images
from neurocomp.models.prf_models import TEMPLATE_AREAS, PRFModel
from neurocomp.networks.extraction import describe, start
from neurocomp.networks.runner import Receive
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress, silent

_PRF_SIZE, _PRF_BATCH, _PRF_STORAGE = 224, 96, 1e9


def probe_of(model: Model | PRFModel, settings: Settings, progress: Progress) -> tuple[Probe, Any]:
    """The probe, and its provenance."""
    if isinstance(model, Model):
        runner = start(model, settings, progress)
        return Probe.of(runner, settings), describe(model, runner, settings)
    uncached = replace(model, map=model.map.with_settings(cache=False))

    def respond(x: torch.Tensor, receive: Receive) -> None:
        pictures = load_images((255 * x).round().byte().permute(0, 2, 3, 1).numpy())
        for area, responses in uncached.responses(pictures, silent).items():
            receive(area, torch.from_numpy(responses))

    size, batch_size = settings.input_size or _PRF_SIZE, settings.batch_size or _PRF_BATCH
    probe = Probe(size, TEMPLATE_AREAS, respond, batch_size, torch.device("cpu"), _PRF_STORAGE)
    return probe, {"input_size": size, "settings": model.map.settings}
