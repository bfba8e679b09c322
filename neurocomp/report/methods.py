"""A methods paragraph for each kind of result, from the settings that it was made with."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from neurocomp.errors import listing
from neurocomp.prf.selection import Rules
from neurocomp.report.centering import OtherScores
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.inference import MIN_SUBJECTS_FOR_RANK_TEST
from neurocomp.training.recipes import PatchRecipe

_THESIS = "Hernández-García, 2020"
_RSA = "Kriegeskorte, Mur & Bandettini, 2008"
_MOST_NAMES = 50
_CROSSNOBIS = "Distances were cross-validated over runs (Walther et al., 2016),"
_SHRUNK = "shrunk towards its diagonal (Schäfer & Strimmer, 2005)"
_BRAIN_METHODS = {
    "residuals": f"{_CROSSNOBIS} under the covariance of the GLM's residuals, {_SHRUNK}.",
    "other runs": f"{_CROSSNOBIS} under the noise covariance of the other runs, {_SHRUNK}.",
    "unwhitened": f"{_CROSSNOBIS} without whitening.",
    "across runs": "Only trials of different runs were compared.",
}


def rsa(result: Any) -> str:
    origin, n = result.provenance, result.n_subjects
    distance = origin["brain_distance"]
    return _paragraph(
        f"We compared {_and(x.name for x in result.models)} with brain data "
        f"({result.title}) for {result.n_images} images, by representational similarity analysis "
        f"({_RSA}; {_THESIS}).",
        distance and f"Each subject's RDM held the {distance} distances between response patterns.",
        *_brain_methods(origin),
        _networks(origin, rdms=True),
        *(
            f"{name} is a map seen through template pRFs (Dumoulin & Wandell, 2008), as "
            "correlation "
            f"distances between predicted patterns{' with each voxel z-scored' * x['normalize']}."
            for name, x in origin["prf_models"].items()
        ),
        _centering(origin, OtherScores.of(result.models, result.center)),
        f"RDMs were compared by {METRICS[result.metric].label}.",
        result.missing and f"Missing entries ({result.missing:.1%}) were left out of every score.",
        result.cross_validated
        and "A model's layers were combined by non-negative least squares (Khaligh-Razavi & "
        f"Kriegeskorte, 2014), and scored on held-out images{' and subjects' * (n > 1)}, in "
        f"{result.n_repeats} random splits of the images into {result.n_folds} folds.",
        n > 1
        and "The noise ceiling is each subject's score against the pool of the others (lower) and "
        "of all (upper; Nili et al., 2014).",
        n >= MIN_SUBJECTS_FOR_RANK_TEST
        and "Wilcoxon's signed-rank tests over subjects hold for these images only.",
        result.n_draws
        and f"Intervals and tests that generalise over {'subjects and ' * (n > 1)}images come from "
        f"{result.n_draws:,} draws of a corrected bootstrap (after Schütt et al., 2023).",
        (result.n_draws or n >= MIN_SUBJECTS_FOR_RANK_TEST)
        and "Tests were one-sided against zero.",
        result.test_metric and f"These tests used {METRICS[result.test_metric].label}.",
        result.linear_tests
        and "All tests used scores that were not divided by the spread of the subject's RDM, as "
        "noise cannot bias those.",
        (result.n_draws or n >= MIN_SUBJECTS_FOR_RANK_TEST)
        and result.comparisons
        and "They were two-sided between models, and the false discovery rate was controlled in "
        "each family (Benjamini & Hochberg, 1995).",
        f"The random seed was {origin['seed']}.",
    )


def sweep(result: Any) -> str:
    trained = [training(x) for x in result.runs.values()]
    opening = (
        f"Of {_count(len(trained), 'training runs')}, the first was as follows; runs.csv has all. "
        if trained
        else ""
    )
    if not (boards := result.leaderboards):
        return opening + trained[0]
    return _paragraph(
        opening and opening + trained[0],
        f"We compared {_count(len(boards[0].models), 'models')} with "
        f"{_and(f'{x.dataset} {x.roi}' for x in boards)} by representational similarity "
        f"analysis ({_RSA}; {_THESIS}).",
        _networks(result.provenance, rdms=True),
        _centering(result.provenance, OtherScores.of(boards[0].models, boards[0].center)),
        "Each model's layers were combined by non-negative least squares (Khaligh-Razavi & "
        f"Kriegeskorte, 2014), and scored by {METRICS[result.metric].label} on held-out images and "
        f"subjects, on splits that all models shared (seed {result.provenance['seed']}).",
        boards[0].n_draws
        and f"Intervals and tests come from {boards[0].n_draws:,} draws of a corrected bootstrap "
        "of subjects and images (after Schütt et al., 2023). In each region, the false discovery "
        "rate was controlled over the models, and over all their pairs (Benjamini & Hochberg, "
        "1995).",
    )


def identification(result: Any) -> str:
    origin, units, each = result.provenance, result.units, result.units.removesuffix("s")
    # Earlier results of miyawaki do not hold their unit.
    unit = " cells" if result.dataset == "miyawaki" else result.rules.length_unit
    radius = origin["settings"]["radius"]
    estimation = (
        "A pRF was the likelihood-weighted mean of a grid of Gaussians. The pRFs, the choice of "
        f"{units} and any z-scores came from other images than those identified."
    )
    return _paragraph(
        f"We identified which of {result.n_images:,} images was seen ({result.title}) in "
        f"{_and(result.rois)} (Zuiderbaan et al., 2017; {_THESIS}).",
        _maps(result.maps, origin["settings"], unit),
        f"Each map's {result.map_scale} was set to 1. A {each}'s predicted response was the mean "
        "of the map under its Gaussian population receptive field (pRF; Dumoulin & Wandell, 2008)"
        + ("." if unit == " half-widths" else f", for images of radius {radius:g}{unit}."),
        origin["estimated_prfs"] and estimation,
        result.folds
        and f"The images were split at random into {result.n_folds} folds, with repeats averaged. "
        f"Each fold was held out once, and its {result.fold_sizes} images were identified among "
        f"themselves (chance {result.chance:.2%}). RDMs and permutations stayed within folds, and "
        "as folds share training images, the permutations' variance was doubled.",
        _selection(
            replace(result.rules, length_unit=unit), radius, units, origin["estimated_prfs"]
        ),
        result.normalize == "voxel"
        and f"Measured and predicted responses were z-scored in each {each}.",
        "An image was identified if its own prediction correlated best with the measured pattern; "
        "confidence is that correlation less the mean over all predictions. Accuracies have "
        f"Wilson's intervals, and uncorrected p from up to {origin['permutations']:,} permutations "
        f"(seed {origin['seed']}). Measured and predicted RDMs were compared by Kendall's τ_A.",
    )


def _selection(rules: Rules, radius: float, units: str, estimated: bool) -> str:
    """The rules of selection, less those that are set so that they remove nothing."""
    needs = []
    if rules.min_eccentricity > 0 or rules.max_eccentricity < 2 * radius:
        needs.append(f"an eccentricity of {rules.eccentricities}")
    if rules.min_r2 > 0 or estimated:
        needs.append(f"an R² above {rules.min_r2:g}")
    if rules.positive:
        needs.append("a positive mean response unless the responses were centred")
    return _paragraph(
        needs and f"{units.capitalize()} needed {_and(needs)}.",
        rules.max_voxels
        and f"In each area, at most the {rules.max_voxels} with the highest R² were kept.",
    )


def invariance(result: Any) -> str:
    origin, first = result.provenance, result.profiles[0]
    changes = _and(dict.fromkeys(x.transformation for x in result.profiles))
    if result.top is None:
        test = (
            f"We measured augmentation invariance ({_THESIS}, Eq. 6.2) on {first.n_stimuli:,} "
            "images, "
            f"with five transformations of each ({changes}; seed {origin['seed']}) at half the "
            "extremes of training."
        )
    else:
        stimuli = "gratings" if result.test == "grating" else "patches of video"
        test = (
            f"We measured invariance to {changes} on {first.n_stimuli:,} {stimuli} (Goodfellow et "
            "al., 2009): "
            "each central unit's firing rate along trajectories around the 1% of stimuli that "
            "drove "
            f"it most, over its global rate, averaged over a layer's top {result.top:.0%} of units."
        )
    against = f"Each layer's RDM was compared with {result.against} by Kendall's τ_A."
    if result.has_centered_scores:
        against += " The centred scores repeat that with each unit's mean over images removed."
    return _paragraph(test, _networks(origin), result.against and against)


def adversarial(result: Any) -> str:
    return _paragraph(
        f"We attacked {_and(x.name for x in result.models)} on {result.n_images:,} "
        "images "
        f"within ε = {result.epsilon:g} of each pixel's range, by FGSM (Goodfellow et al., 2015) "
        "and by "
        f"{_count(result.steps, 'steps')} of PGD from one random start (Madry et al., 2018; seed "
        f"{result.provenance['seed']}).",
        *(
            f"{x.name} was read by the {x.read_out}."
            for x in result.models
            if x.read_out != "outputs"
        ),
        "Accuracies have Wilson's 95% intervals.",
    )


def global_salience(result: Any) -> str:
    origin = result.provenance
    effects = [name for name in ("task", "familiarity") if math.isfinite(getattr(result, name))]
    return _paragraph(
        f"We modelled {result.n_trials:,} first "
        f"fixations{f' ({result.dataset})' * bool(result.dataset)} "
        f"by L2-penalised logistic regression (Bradley & Terry, 1952; {_THESIS}), with terms for "
        f"{_and(['each image', *effects])} and each subject's side bias, at C = {result.c:.3g}.",
        origin["c"] is None
        and "C was chosen by cross-validation over trials, within each outer fold.",
        "The model was evaluated on held-out trials, in five folds"
        f"{', and on held-out subjects' * (len(result.subjects) > 1)} (seed {origin['seed']}). "
        "Intervals come from the curvature of the penalised likelihood.",
        result.anovas and "Repeated-measures ANOVAs have the Greenhouse-Geisser correction.",
        origin["settings"] and _maps(origin["hashes"]["maps"], origin["settings"]),
    )


def training(result: Any) -> str:
    r = result.recipe
    if isinstance(r, PatchRecipe):
        return _paragraph(
            f"We trained the {r.architecture} (Goodfellow et al., 2009) with {_and(r.units)} "
            "units, a "
            f"layer at a time, on {r.patches:,} patches of {r.patch} px from {result.data}: "
            f"{_count(r.epochs, 'epochs')} "
            f"of Adam from a rate of {r.learning_rate:g}, in batches of {r.batch_size}, with "
            "weight decay "
            f"{r.weight_decay:g} and seed {r.seed}.",
            r.sparsity
            and f"A penalty of weight {r.sparsity_weight:g} drew each unit's mean to "
            f"{r.sparsity:g}.",
        )
    return _paragraph(
        f"We trained {r.architecture} ({_THESIS}) on {result.n_training:,} images of "
        f"{result.data}, "
        f"for {_count(r.epochs, 'epochs')} of {r.optimizer} from a rate of {r.learning_rate:g}, in "
        "batches of "
        f"{r.batch_size}, in {result.provenance['precision']} with seed {r.seed}.",
        f"Augmentation: {_and(r.transformations) or 'none'}.",
        r.regularize and f"Weight decay was {r.weight_decay:g}, and dropout {r.dropout:g}.",
        r.invariance
        and f"Augmentation invariance over {r.copies} copies had {r.invariance:g} of the loss.",
        r.class_invariance and f"Class-wise invariance had {r.class_invariance:g} of the loss.",
        r.cross_entropy
        and result.test_views
        and f"Testing averaged {result.test_views} light augmentations.",
    )


def regularization(result: Any) -> str:
    return (
        f"We compared the {result.accuracy} accuracies of {_count(result.n_runs, 'runs')} with and "
        "without "
        "weight "
        f"decay and dropout ({_THESIS}, section 4.3), each relative to its baseline. Where there "
        "were five pairs or more, their "
        "mean "
        "difference has a percentile bootstrap interval."
    )


def features(result: Any) -> str:
    opening = (
        f"We took the {result.export} of {_count(len(result.layers), 'layers')} for "
        f"{result.n_images} images."
    )
    return _paragraph(
        opening,
        _networks(result.provenance, rdms=result.export == "rdms"),
        _centering(result.provenance),
    )


def cka(result: Any) -> str:
    estimator = "the plain estimator, which is biased upwards"
    if result.estimator == "debiased":
        estimator = "the unbiased estimator of HSIC (Song et al., 2012)"
    opening = (
        f"We compared layers by linear CKA (Kornblith et al., 2019) over {result.n_images} images, "
        f"with {estimator}."
    )
    return _paragraph(opening, _networks(result.provenance))


def salience(result: Any) -> str:
    return _paragraph(
        _maps([result.map], result.provenance["settings"]),
        result.scores
        and f"They were scored against {result.scores.n_fixations:,} fixations on "
        f"{len(result.images)} images (Bylinskii et al., 2019).",
    )


def salience_training(result: Any) -> str:
    return (
        f"We trained the readout of {result.map} for "
        f"{_count(len(result.training_gain), 'epochs')}, on the "
        f"likelihood of {result.n_fixations:,} fixations on {result.n_images} images under their "
        "centre bias."
    )


def glm(result: Any) -> str:
    return _paragraph(
        f"We fitted a general linear model to each of {_count(result.n_runs, 'runs')} (TR "
        f"{result.tr:g} s), with a regressor for each of {result.n_images} images, nilearn's HRF "
        f"model {result.provenance['hrf']} (Abraham et al., 2014), AR(1) noise, and cosines for "
        "drift slower than 128 s.",
        "n_unsteady" in result.provenance  # Earlier releases did not correct it.
        and "Each voxel's autocorrelation was corrected for the design (Worsley et al., 2002).",
        any(result.provenance.get("n_unsteady", ()))
        and "Volumes before the steady state were left out.",
        result.confounds and f"The confounds were {_and(result.confounds)}.",
        "Runs were combined as fixed effects into "
        f"{'t-values' if result.statistic == 't' else 'betas'}.",
        result.provenance.get("is_weighted")
        and "Each was weighted by its design's precision matrix.",
    )


def prf_fit(result: Any) -> str:
    n_hrf_voxels, n_unsteady = result.hrf["n_voxels"], sum(result.n_unsteady)
    exponent = " with a compressive exponent (Kay et al., 2013)" if result.model == "css" else ""
    starts = [f"{x:g}" for x in dict.fromkeys(result.provenance.get("start_times", [0]))]
    n_sized = result.flags.get("measured", 0) + result.flags.get("exponent", 0)
    return _paragraph(
        f"We fitted a Gaussian pRF (Dumoulin & Wandell, 2008){exponent} to each of "
        f"{result.n_fitted:,} voxels, from {_count(result.n_runs, 'detrended runs')} (TR "
        f"{result.tr:g} s), by a grid and Levenberg-Marquardt refinement.",
        n_unsteady and f"We left out {_count(n_unsteady, 'volumes')} before the steady state.",
        starts != ["0"]
        and f"Each volume counted as taken {' or '.join(starts)} s after its frame.",
        result.confounds and f"We removed {_and(result.confounds)} from data and model alike.",
        f"One HRF was estimated from the {n_hrf_voxels:g} best voxels."
        if n_hrf_voxels
        else "The HRF was SPM's.",
        math.isfinite(result.median_cv_r2) and "R² was cross-validated between halves of the runs.",
        result.flags
        and "We report a centre where the fit beat autocorrelated noise and located it within the "
        f"mapped field ({_count(n_sized + result.flags['size'], 'voxels')}), and a size where "
        f"the standard error of its logarithm was also under 0.5 ({n_sized:,}).",
    )


def searchlight(result: Any) -> str:
    return _paragraph(
        f"In a searchlight (Kriegeskorte et al., 2006) of radius {result.radius:g} mm, we compared "
        "the "
        f"{result.brain_distance} RDM of {result.n_images} images in each of {result.n_spheres:,} "
        "spheres with those "
        f"of {_and(dict.fromkeys(x.model for x in result.maps))}, by "
        f"{METRICS[result.metric].label}.",
        *_brain_methods(result.provenance),
        _networks(result.provenance, rdms=True),
        _centering(result.provenance),
    )


def _brain_methods(origin: dict[str, Any]) -> list[str]:
    return [_BRAIN_METHODS[name] for name in origin.get("brain_methods", ())]


def _and(names: Iterable[object]) -> str:
    *others, last = [*names] or [""]
    if len(others) >= _MOST_NAMES:
        return listing([*others, last], _MOST_NAMES)
    return f"{listing(others, _MOST_NAMES)} and {last}" if others else str(last)


def _count(n: int, plural: str) -> str:
    return f"{n:,} {plural.removesuffix('s' * (n == 1))}"


def _paragraph(*sentences: Any) -> str:
    return " ".join(filter(None, sentences))


def _networks(origin: dict[str, Any], rdms: bool = False) -> str:
    settings = origin["settings"]
    if not (sizes := [f"{name} at {x['input_size']} px" for name, x in origin["networks"].items()]):
        return ""
    return _paragraph(
        f"Models saw each whole image ({_and(sizes)}), in {settings['precision']}.",
        settings["layers"] and f"The layers were {_and(settings['layers'])}.",
        rdms
        and f"A layer's RDM held the {settings['distance']} distances between its activations.",
    )


def _centering(origin: dict[str, Any], others: OtherScores | None = None) -> str:
    """Whether the models' features were centred, and what the `others` beside the scores are."""
    has_features = others or origin["networks"] or origin.get("prf_models")
    if has_features and origin["settings"].get("center") == "units":
        return _paragraph(
            "Each model unit's mean over images was removed before distances were taken.",
            others and "The uncentred scores omit that step, and use the same splits.",
        )
    return _paragraph(
        others
        and "Model features were not centred. The centred scores repeat the analysis, on the same "
        "splits, with each model unit's mean over images removed."
    )


def _maps(names: Any, settings: dict[str, Any], unit: str = "°") -> str:
    details = {
        "contrast": f" (local RMS contrast, σ = {settings['contrast_window']:g}{unit})",
        "darkness": " (255 less the grey value)",
        "gbvs": " (Harel et al., 2007)",
    }
    bias = "with" if settings["center_bias"] else "without"
    scale = f", at {n:g} pixels a degree" if (n := settings["pixels_per_degree"]) else ""
    maps = _and(x + details.get(x, "") for x in names)
    return f"We used maps of {maps}, {bias} a centre bias{scale}."
