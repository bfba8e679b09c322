"""The ready-made model RDMs that come with a data set, such as `animacy`, by their names."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from neurocomp.datasets import catalogue
from neurocomp.datasets.downloads import fetch_file
from neurocomp.errors import InputError
from neurocomp.formats.rdms.reading import load_rdms
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.images import Images, counting_labels
from neurocomp.labelled.rdms import RDMs


@dataclass(frozen=True)
class ControlModel:
    """One of a data set's `controls`."""

    name: str
    dataset: str
    file: catalogue.File
    rdm: str  # its name in the file

    def load(self, n_images: int | None, images: Images | None) -> RDMs:
        """Read its RDM, having checked that the analysis can be of the data set's images."""
        rdms = load_rdms(f"{fetch_file(self.file)}:{self.rdm}")
        labels = counting_labels(rdms.n_images)
        is_other = images is not None and {*map(label_key, images.labels)} != {*labels}
        if is_other or n_images not in (None, rdms.n_images):
            raise InputError(
                f"{self.name} describes the {rdms.n_images} images of {self.dataset}, which are "
                f"named 1 to {rdms.n_images}. For your own images, give --model-rdms FILE."
            )
        return RDMs(rdms.values.mean(axis=0, keepdims=True), (self.name,), labels)


def control_named(source: Any) -> ControlModel | None:
    """The control model of this name, or of its name in the owners' file. A path comes first."""
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110
        return None
    return _controls().get(_key(source))


@cache
def _controls() -> dict[str, ControlModel]:
    controls = {}
    for dataset, entry in catalogue.datasets().items():
        files = {Path(file.path).name: file for file in entry.extras}
        for name, control in entry.controls.items():
            model = ControlModel(name, dataset, files[control.file], control.rdm)
            for spelling in (name, control.rdm):
                controls[_key(spelling)] = controls[_key(f"{dataset}:{spelling}")] = model
    return controls


def _key(name: str) -> str:
    return re.sub(r"[ _-]", "", name.casefold())
