"""The sentences and the wording that the commands' methods paragraphs share."""

from collections.abc import Iterable
from typing import Any

from neurocomp.errors import listing
from neurocomp.grouping import grouped
from neurocomp.report.centering import OtherScores

THESIS = "Hernández-García, 2020"
RSA = "Kriegeskorte, Mur & Bandettini, 2008"
_MOST_NAMES = 50
_CROSSNOBIS = "Distances were cross-validated over runs (Walther et al., 2016),"
_SHRUNK = "shrunk towards its diagonal (Schäfer & Strimmer, 2005)"
_POOLINGS = {
    "none": "We kept every unit of a layer, without pooling",
    "mean": "We pooled each layer by its channels' means over positions or patches",
    "prf": "We pooled each channel under Gaussians in the image (St-Yves & Naselaris, 2018)",
    "cls": "We pooled each layer by taking its class token",
}
_BRAIN_METHODS = {
    "residuals": f"{_CROSSNOBIS} under the covariance of the GLM's residuals, {_SHRUNK}.",
    "other runs": f"{_CROSSNOBIS} under the noise covariance of the other runs, {_SHRUNK}.",
    "unwhitened": f"{_CROSSNOBIS} without whitening.",
    "across runs": "Only trials of different runs were compared.",
}


def on_brain_distances(origin: dict[str, Any]) -> list[str]:
    """The sentences on how noise was kept out of the brain's RDMs, from a result's provenance."""
    return [_BRAIN_METHODS[name] for name in origin.get("brain_methods", ())]


def and_list(names: Iterable[object]) -> str:
    """Names as in a sentence: "a, b and c". A long list is cut short."""
    *others, last = [*names] or [""]
    if len(others) >= _MOST_NAMES:
        return listing([*others, last], _MOST_NAMES)
    return f"{listing(others, _MOST_NAMES)} and {last}" if others else str(last)


def counted(n: int, plural: str) -> str:
    """A number with its noun: "1 run" or "2 runs"."""
    return f"{n:,} {plural.removesuffix('s') if n == 1 else plural}"


def paragraph(*sentences: Any) -> str:
    """Join sentences, leaving out those that are empty or false."""
    return " ".join(filter(None, sentences))


def on_networks(origin: dict[str, Any], rdms: bool = False) -> str:
    """The sentences on how each model's features were taken, from a result's provenance."""
    settings, models = origin["settings"], origin["networks"]
    if not models:
        return ""
    sizes = [f"{name} at {x['input_size']} px" for name, x in models.items() if x["input_size"]]
    files = [name for name, x in models.items() if not x["input_size"]]
    # A result that was stored before there was a choice of pooling lacks that key.
    by_pool = grouped((x.get("pool", "none"), name) for name, x in models.items())
    by_layers = grouped((_span([*x["shapes"]]), name) for name, x in models.items())
    return paragraph(
        sizes and f"Models saw each whole image ({and_list(sizes)}), in {settings['precision']}.",
        files and f"The features of {and_list(files)} were computed elsewhere.",
        *[f"Of {and_list(names)}, we read {span}." for span, names in by_layers.items()][
            :_MOST_NAMES
        ],
        *(
            _POOLINGS[pool] + (f" in {and_list(names)}." if len(by_pool) > 1 else ".")
            for pool, names in by_pool.items()
        ),
        *model_notes(origin),
        rdms
        and f"A layer's RDM held the {settings['distance']} distances between its activations.",
    )


def model_notes(origin: dict[str, Any]) -> list[str]:
    """What was left out or assumed in reading each model, from a result's provenance."""
    models = origin.get("networks", {}).items()
    return [f"{name}: {note}" for name, x in models for note in x.get("notes", ())][:_MOST_NAMES]


def _span(layers: list[str]) -> str:
    """A model's layers in words: all their names if they are few, or else the first and last."""
    if len(layers) > 5:
        return f"{len(layers)} layers, from {layers[0]} to {layers[-1]}"
    return f"the layer{'s' if layers[1:] else ''} {and_list(layers)}"


def on_centering(origin: dict[str, Any], others: OtherScores | None = None) -> str:
    """Whether the models' features were centred, and what the `others` beside the scores are."""
    has_features = others or origin["networks"] or origin.get("prf_models")
    if has_features and origin["settings"].get("center") == "units":
        return paragraph(
            "Each model unit's mean over images was removed before distances were taken.",
            others and "The uncentred scores omit that step, and use the same splits.",
        )
    return paragraph(
        others
        and "Model features were not centred. The centred scores repeat the analysis, on the same "
        "splits, with each model unit's mean over images removed."
    )


def on_maps(names: Any, settings: dict[str, Any], unit: str = "°") -> str:
    """The sentence on which maps were used. `unit` is that of the contrast's window."""
    details = {
        "contrast": f" (local RMS contrast, σ = {settings['contrast_window']:g}{unit})",
        "darkness": " (255 less the grey value)",
        "gbvs": " (Harel et al., 2007)",
    }
    bias = "with" if settings["center_bias"] else "without"
    scale = f", at {n:g} pixels a degree" if (n := settings["pixels_per_degree"]) else ""
    maps = and_list(x + details.get(x, "") for x in names)
    return f"We used maps of {maps}, {bias} a centre bias{scale}."
