"""The steps of `neurocomp invariance`."""

from dataclasses import replace

from neurocomp.commands.invariance import InvarianceOptions
from neurocomp.commands.invariance.result import InvarianceResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.datasets.choosing import dataset_entry, dataset_radius, stimuli_of
from neurocomp.datasets.classes import load_labelled
from neurocomp.datasets.rdms import load_brain
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.video import load_video
from neurocomp.invariance.profiles import Profile, augmentation_profiles, firing_profiles
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.subjects import distinct
from neurocomp.models.collection import Models
from neurocomp.models.naming import caveats_of
from neurocomp.models.prf_models import PRFModel
from neurocomp.networks.zoo import Model
from neurocomp.options.models import ModelOptions, Settings
from neurocomp.options.types import ImageSource
from neurocomp.progress import Progress
from neurocomp.rsa import compare
from neurocomp.storage.result_folder import ResultFolder
from neurocomp.training.recipes import SCHEMES

_SINGLE = {name: (name,) for name in SCHEMES["heavier"] if name != "crop"}
_SCHEMES = {name: tuple(x for x in SCHEMES[name] if x in _SINGLE) for name in ("heavier", "light")}
TESTS = {
    "augmentation": (*_SCHEMES, *_SINGLE),
    "grating": ("phase", "orientation"),
    "video": ("time",),
}
MAX_CLASSES = 200  # for a class-wise RDM


def run(options: InvarianceOptions, out: ResultFolder | None) -> InvarianceResult:
    """Make the test's stimuli, and measure each model on them in turn."""
    test, images, video, progress = options.test, options.images, options.video, options.progress
    asked = as_list(options.transformation) or TESTS[test][: 1 if test == "augmentation" else None]
    changes = [
        *dict.fromkeys(choose(f"transformation for --test {test}", x, TESTS[test]) for x in asked)
    ]
    if not 0 < options.top <= 1 or options.seed >= 2**32:
        raise InputError("top is a proportion above 0, such as 0.2, and seed is 0 to 2³² − 1.")
    if test == "video" and video is None:
        images, video = None, images  # a folder of frames
    if test == "video" and video is None:
        raise InputError("--test video needs --video.")
    if test != "video" and (video is not None or options.patch or options.patches):
        raise InputError("--video, --patch and --patches go with --test video.")
    if test != "augmentation" and images is not None:
        raise InputError("--images goes with --test augmentation.")
    if not as_list(options.model):
        raise InputError("Give a model, such as --model allcnn_invariant.")
    settings, model_options = options.part(Settings), options.part(ModelOptions)
    against = options.against
    usual = dataset_radius(against)
    sources = Models.of(model_options, options.radius or (usual if images is None else None))
    if stored := [
        x for x in [*sources.computed, *sources.controls] if not isinstance(x, Model | PRFModel)
    ]:
        raise InputError(f"{stored[0].name} cannot be shown new images, as this test needs.")
    names = distinct([x.name for x in sources.computed])
    if against:
        against, entry = dataset_entry(against)
        brain, seen = load_brain(entry, "IT", progress), stimuli_of(None, against, progress)

    from neurocomp.invariance import trajectories
    from neurocomp.models.probes import probe_of

    pictures = _images(images, progress) if test == "augmentation" else None
    clip = None if video is None else load_video(video, 2 * trajectories.LAG + 1)
    boxes = trajectories.patch_boxes(clip, options.patch, options.patches) if clip else []
    classes = tuple(dict.fromkeys(pictures.categories or ())) if pictures else ()
    notes = []
    if len(classes) > MAX_CLASSES:
        notes.append(f"A class-wise RDM takes at most {MAX_CLASSES} classes.")
    classes = classes if 2 <= len(classes) <= MAX_CLASSES else ()
    profiles, networks = list[Profile](), {}
    models = {k: x for k, x in sources.each_seed(names).items() if isinstance(x, Model | PRFModel)}
    for name, source in [*models.items()][1:]:
        with about(name):
            probe_of(source, settings, progress)  # a mistake shows now, not after the others ran
    for name, source in models.items():
        with about(name):
            probe, networks[name] = probe_of(source, settings, progress)
            if pictures:
                schemes = {x: (_SCHEMES | _SINGLE)[x] for x in changes}
                profiles += augmentation_profiles(
                    name, probe, pictures, classes, schemes, options.seed, progress
                )
            else:
                shown = (
                    trajectories.patches(clip, boxes, probe.size)
                    if clip
                    else trajectories.gratings(probe.size)
                )
                profiles += firing_profiles(name, probe, shown, changes, options.top, progress)
            del probe  # before the next network is loaded
    for profile in profiles:
        if constant := [layer.name for layer in profile.layers if not layer.n_scored]:
            notes.append(
                f"{profile.model}: constant here, and so without a score: {listing(constant)}."
            )
    if against:
        as_seen = Models.of(model_options, usual)
        rdms, _ = as_seen.compute_each(["none", "units"], names, seen, seen.labels, progress)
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
        top=None if pictures else options.top,
        classes=classes or None,
        against=against and f"{against} IT",
        notes=[*dict.fromkeys(notes)],
        caveats=caveats_of(sources.computed),
        provenance=provenance(
            seed=options.seed,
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
    images = stimuli_of(None, None, progress) if source is None else load_labelled(source)
    _ = images.sizes  # names a broken image now
    if len(set(images.digests)) < 2:
        raise InputError("The score compares an image with the others, so it needs 2 that differ.")
    return images
