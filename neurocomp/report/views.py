"""How each kind of result looks. Importing this gives every result its `view`."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from neurocomp.report import (
    adversarial,
    catalogue,
    cka,
    features,
    glm,
    global_salience,
    html,
    invariance,
    methods,
    prf,
    prf_fit,
    regularization,
    rsa,
    salience,
    salience_train,
    searchlight,
    sweep,
    train,
)
from neurocomp.workflows.result import Result, View


def _view(title: str, module: ModuleType, paragraph: Callable[[Any], str]) -> View:
    """From those of a view's functions that the module has."""
    parts = {
        x: getattr(module, x) for x in View.__annotations__ if callable(getattr(module, x, None))
    }
    return View(title=title, files=module.FILES, methods=paragraph, **parts)


Result.as_html = html.fragment
rsa.RSAResult.view = _view("Representational similarity analysis", rsa, methods.rsa)
prf.IdentifyResult.view = _view("Image identification", prf, methods.identification)
glm.GLMResult.view = _view("General linear model", glm, methods.glm)
prf_fit.PRFFitResult.view = _view("Population receptive fields", prf_fit, methods.prf_fit)
searchlight.SearchlightResult.view = _view("Searchlight", searchlight, methods.searchlight)
salience.SalienceResult.view = _view("Salience maps", salience, methods.salience)
salience_train.TrainingResult.view = _view(
    "Salience model", salience_train, methods.salience_training
)
global_salience.GlobalSalienceResult.view = _view(
    "Global salience", global_salience, methods.global_salience
)
invariance.InvarianceResult.view = _view("Invariance", invariance, methods.invariance)
adversarial.AdversarialResult.view = _view("Adversarial accuracy", adversarial, methods.adversarial)
train.TrainResult.view = _view("Training", train, methods.training)
regularization.RegularizationResult.view = _view(
    "Explicit regularisation", regularization, methods.regularization
)
features.FeaturesResult.view = _view("Features", features, methods.features)
cka.CKAResult.view = _view("Linear CKA", cka, methods.cka)
sweep.SweepResult.view = _view("Sweep", sweep, methods.sweep)
catalogue.CacheResult.view = View(title="Cache", show=catalogue.show_cache)
catalogue.Listing.view = View(
    title="Catalogue", show=catalogue.show_listing, files=catalogue.FILES, tables=catalogue.tables
)
catalogue.Fetched.view = View(title="Downloads", show=catalogue.show_fetched)
