"""`neurocomp invariance`: how little each layer changes (thesis chapter 6; Goodfellow et al.)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurocomp.data.classes import load_labelled
from neurocomp.data.datasets import load_brain
from neurocomp.data.images import Images, ImageSource
from neurocomp.data.rdms import RDMs
from neurocomp.data.sources import as_list
from neurocomp.data.subjects import distinct
from neurocomp.data.video import load_video
from neurocomp.errors import InputError, about, choose, listing, require_positive
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import ModelSource
from neurocomp.progress import Progress, silent, ticker
from neurocomp.rsa import compare
from neurocomp.training.recipes import SCHEMES
from neurocomp.workflows import inputs
from neurocomp.workflows.inputs import Several
from neurocomp.workflows.models import Models
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

if TYPE_CHECKING:
    from neurocomp.invariance.probes import Probe
    from neurocomp.invariance.trajectories import Stimuli

_SINGLE = {name: (name,) for name in SCHEMES["heavier"] if name != "crop"}
_SCHEMES = {name: tuple(x for x in SCHEMES[name] if x in _SINGLE) for name in ("heavier", "light")}
TESTS = {
    "augmentation": (*_SCHEMES, *_SINGLE),
    "grating": ("phase", "orientation"),
    "video": ("time",),
}
MAX_CLASSES = 200  # for a class-wise RDM


@dataclass(frozen=True, kw_only=True)
class LayerInvariance:
    name: str
    score: float  # the mean over images, or over the top units; NaN if the layer is constant
    quartiles: tuple[float, ...]  # of `values`
    n_scored: int  # images or units
    n_dead: int  # units that are constant, and so left out
    tau_a: float = np.nan  # of its RDM with the brain's, on average over subjects
    tau_a_centered: float = np.nan  # the same, with each unit's mean over images removed
    values: np.ndarray = field(repr=False)  # each image's or unit's score


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One model under one transformation."""

    model: str
    transformation: str
    layers: list[LayerInvariance]
    n_stimuli: int
    class_rdm: list[list[float]] | None = None  # of the last layer


@dataclass(frozen=True, kw_only=True)
class InvarianceResult(Result):
    model: str  # that of the first profile
    test: str
    layers: list[LayerInvariance]  # those of the first profile
    profiles: list[Profile]
    top: float | None
    classes: tuple[str, ...] | None
    against: str | None
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    images: tuple[str, ...] = field(repr=False)

    @property
    def has_centered_scores(self) -> bool:
        """False without `against`, and in a result that was saved before centring existed."""
        return any(np.isfinite(x.tau_a_centered) for p in self.profiles for x in p.layers)


def run_invariance(
    model: "Several[ModelSource]",
    *,
    test: str = "augmentation",
    transformation: str | Sequence[str] | None = None,
    images: ImageSource | None = None,
    video: ImageSource | None = None,
    patch: int | None = None,
    patches: int | None = None,
    top: float = 0.2,
    against: str | None = None,
    radius: float | None = None,
    seed: int = 0,
    layers: str | Sequence[str] | None = None,
    input_size: int | None = None,
    precision: str = "fp32",
    device: str = "auto",
    memory: float | None = None,
    batch_size: int | None = None,
    progress: Progress = silent,
) -> InvarianceResult:
    """Score each layer's invariance. The options are those of `neurocomp invariance --help`."""
    test = choose("test", test, TESTS)
    asked = as_list(transformation) or TESTS[test][: 1 if test == "augmentation" else None]
    changes = [
        *dict.fromkeys(choose(f"transformation for --test {test}", x, TESTS[test]) for x in asked)
    ]
    require_positive(patch=patch, patches=patches)
    if not 0 < top <= 1 or not 0 <= seed < 2**32:
        raise InputError("top is a proportion above 0, such as 0.2, and seed is 0 to 2³² − 1.")
    if test == "video" and video is None:
        images, video = None, images  # a folder of frames
    if test == "video" and video is None:
        raise InputError("--test video needs --video.")
    if test != "video" and (video is not None or patch or patches):
        raise InputError("--video, --patch and --patches go with --test video.")
    if test != "augmentation" and images is not None:
        raise InputError("--images goes with --test augmentation.")
    if not as_list(model):
        raise InputError("Give a model, such as --model allcnn_invariant.")
    settings = Settings.checked(
        layers, "correlation", input_size, precision, device, memory, batch_size
    )
    usual = inputs.dataset_radius(against)
    sources = Models.resolve(
        model, None, False, settings, seed, radius or (usual if images is None else None)
    )
    names = distinct([x.name for x in sources.computed])
    if against:
        against, entry = inputs.dataset_entry(against)
        brain, seen = load_brain(entry, "IT", progress), inputs.stimuli(None, against, progress)

    from neurocomp.invariance import trajectories
    from neurocomp.workflows.probes import probe_of

    pictures = _images(images, progress) if test == "augmentation" else None
    clip = None if video is None else load_video(video, 2 * trajectories.LAG + 1)
    boxes = trajectories.patch_boxes(clip, patch, patches) if clip else []
    classes = tuple(dict.fromkeys(pictures.categories or ())) if pictures else ()
    notes = [f"A class-wise RDM takes at most {MAX_CLASSES} classes."] * (
        len(classes) > MAX_CLASSES
    )
    classes = classes if 2 <= len(classes) <= MAX_CLASSES else ()
    profiles, networks = list[Profile](), {}
    for name, source in [*sources.each_seed(names).items()][1:] if layers or input_size else ():
        with about(name):
            probe_of(source, settings, progress)  # a mistake shows now, not after the others ran
    for name, source in sources.each_seed(names).items():
        with about(name):
            probe, networks[name] = probe_of(source, settings, progress)
            if pictures:
                profiles += _augmentation(name, probe, pictures, classes, changes, seed, progress)
            else:
                shown = (
                    trajectories.patches(clip, boxes, probe.size)
                    if clip
                    else trajectories.gratings(probe.size)
                )
                profiles += _firing(name, probe, shown, changes, top, progress)
            del probe  # before the next network is loaded
    for profile in profiles:
        if constant := [layer.name for layer in profile.layers if not layer.n_scored]:
            notes.append(
                f"{profile.model}: constant here, and so without a score: {listing(constant)}."
            )
    if against:
        as_seen = Models.resolve(model, None, False, settings, seed, usual)
        rdms, _ = as_seen.compute_each(["none", "units"], names, seen, progress)
        for profile in profiles:
            raw, centered = (_layer_scores(x[profile.model], brain) for x in rdms.values())
            profile.layers[:] = [
                replace(x, tau_a=raw[x.name], tau_a_centered=centered[x.name])
                if x.name in raw
                else x
                for x in profile.layers
            ]
    stimuli = pictures or clip
    return InvarianceResult(
        model=profiles[0].model,
        test=test,
        layers=profiles[0].layers,
        profiles=profiles,
        top=None if pictures else top,
        classes=classes or None,
        against=against and f"{against} IT",
        notes=[*dict.fromkeys(notes)],
        caveats=inputs.caveats(sources.computed),
        provenance=provenance(
            seed=seed,
            settings=settings,
            patch=boxes[0][2] - boxes[0][0] if clip else None,
            patches=len(boxes) or None,
            hashes={"stimuli": stimuli and stimuli.digest},
            networks=networks,
        ),
        images=pictures.labels if pictures else (),
    )


def _layer_scores(layers: RDMs, brain: RDMs) -> dict[str, float]:
    """Each layer's τ_A with the brain, on average over subjects."""
    scores = compare(layers.values, brain.values).mean(axis=1)
    return dict(zip(layers.names, scores.tolist(), strict=True))


def _images(source: ImageSource | None, progress: Progress) -> Images:
    images = inputs.stimuli(None, None, progress) if source is None else load_labelled(source)
    _ = images.sizes  # names a broken image now
    if len(set(images.digests)) < 2:
        raise InputError("The score compares an image with the others, so it needs 2 that differ.")
    return images


def _augmentation(
    name: str,
    probe: "Probe",
    images: Images,
    classes: tuple[str, ...],
    changes: list[str],
    seed: int,
    progress: Progress,
) -> Iterator[Profile]:
    from neurocomp.invariance import augmentation as a

    n = len(images)
    labels = np.array([*map(classes.index, images.categories or ())]) if classes else None
    centre = a.spread(probe, images, labels, ticker(progress, f"{name}: the images", n))
    for change in changes:
        views = a.half_extremes((_SCHEMES | _SINGLE)[change], n, seed)
        found = a.distances(probe, images, centre, views, ticker(progress, f"{name}: {change}", n))
        scores = {layer: a.scores(x[0], x[1], centre.means[layer]) for layer, x in found.items()}
        layers = [_layer(layer, values, float(values.mean())) for layer, values in scores.items()]
        rdm = None
        if labels is not None and layers[-1].n_scored:
            rdm = a.class_rdm(found[layers[-1].name][0], labels, centre).tolist()
        layers = [replace(layer, n_dead=0) for layer in layers]
        yield Profile(model=name, transformation=change, layers=layers, n_stimuli=n, class_rdm=rdm)


def _firing(
    name: str,
    probe: "Probe",
    stimuli: "Stimuli",
    changes: list[str],
    top: float,
    progress: Progress,
) -> Iterator[Profile]:
    from neurocomp.invariance.firing import layer_scores, top_mean

    found = layer_scores(probe, stimuli, ticker(progress, f"{name}: the stimuli", stimuli.n))
    for change in changes:
        layers = [_layer(layer, x, top_mean(x, top)) for layer, x in found[change].items()]
        yield Profile(
            model=name, transformation=change, layers=layers, n_stimuli=len(stimuli.chosen)
        )


def _layer(name: str, values: np.ndarray, score: float) -> LayerInvariance:
    scored = values[~np.isnan(values)]
    quartiles = np.percentile(scored if len(scored) else [np.nan], [25, 50, 75])
    return LayerInvariance(
        name=name,
        score=score,
        quartiles=tuple(quartiles.tolist()),
        n_scored=len(scored),
        n_dead=len(values) - len(scored),
        values=values,
    )
