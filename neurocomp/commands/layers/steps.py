"""The steps of `neurocomp layers`."""

from neurocomp.commands.layers import LayersOptions
from neurocomp.commands.layers.result import LayersResult, ListedLayer, ListedModel
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError, about
from neurocomp.labelled.subjects import distinct
from neurocomp.models.naming import layered_models
from neurocomp.networks.extraction import describe, start
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.options.models import Settings
from neurocomp.storage.result_folder import ResultFolder


def run(options: LayersOptions, out: ResultFolder | None) -> LayersResult:
    """Pass noise through each network, or look at each file, to see the layers' shapes."""
    if not (models := layered_models(options)):
        raise InputError("Give a model, such as --model timm:resnet18.")
    settings, listed, extractions, notes = options.part(Settings), [], {}, list[str]()
    for name, model in zip(distinct([x.name for x in models]), models, strict=True):
        if isinstance(model, FeatureFile):
            features = model.open(settings, None)
            extraction, layouts = features.extraction, features.layouts
        else:
            with about(name):
                runner = start(model, settings, options.progress)
                extraction = describe(model, runner, settings)
            layouts = {layer.name: layer.layout for layer in runner.layers}
        layers = [
            ListedLayer(layer, shape, layouts[layer].after(extraction.pool).in_words())
            for layer, shape in extraction.shapes.items()
        ]
        listed.append(ListedModel(name, extraction.input_size, layers))
        extractions[name] = extraction
    if not options.patterns and any(x.input_size for x in listed):
        notes.append("To list every module that can be read, add --layers '**'.")
    history = provenance(seed=options.seed, settings=settings, networks=extractions)
    return LayersResult(models=listed, notes=notes, provenance=history)
