"""What an evaluation finds. The fields are the keys of the JSON; NaN means not estimable."""

from dataclasses import dataclass
from math import nan

from neurocomp.rsa.inference import Inference


@dataclass(frozen=True)
class Ceiling:
    lower: float
    upper: float

    def columns(self) -> dict[str, float]:
        """The bounds, under their headings in a table."""
        return {"ceiling_lower": self.lower, "ceiling_upper": self.upper}


@dataclass(frozen=True, kw_only=True)
class LayerScore:
    """One layer, scored on all pairs of images."""

    name: str
    score: float
    subject_scores: list[float]
    sem: float
    weight: float  # on this layer's RDM, in the fit to all the data
    share: float  # weight times the RDM's SD, as a fraction of the sum over layers


@dataclass(frozen=True, kw_only=True)
class ModelScore(Inference):
    """One model, tested one-sided against zero."""

    name: str
    score: float
    subject_scores: list[float]
    seed_scores: list[float]  # of each of its networks; `score` is their mean
    layers: list[LayerScore]
    # The score with and without each unit's mean over images removed. One of the two is `score`.
    # Both are NaN for ready-made RDMs, which have no features to centre.
    score_centered: float = nan
    score_uncentered: float = nan

    @property
    def best_layer(self) -> LayerScore:
        """Picked on the data that score it, so its score is optimistic."""
        return max(self.layers, key=lambda layer: layer.score)


@dataclass(frozen=True, kw_only=True)
class Comparison(Inference):
    """The score of model `a` minus that of model `b`, tested two-sided."""

    a: str
    b: str
    difference: float
    # The difference and its q, with and without centring. q is the bootstrap's, if there was one.
    difference_centered: float = nan
    difference_uncentered: float = nan
    q_centered: float = nan
    q_uncentered: float = nan


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    metric: str
    n_subjects: int
    n_images: int
    cross_validated: bool  # whether the models' scores are; true if any model has several layers
    n_folds: int  # of images; 0 if there are too few to cross-validate
    n_repeats: int
    n_draws: int  # usable bootstrap draws
    noise_ceiling: Ceiling  # for scores on all pairs
    noise_ceiling_cv: Ceiling  # for cross-validated scores
    models: list[ModelScore]
    comparisons: list[Comparison]
    notes: list[str]  # what could not be estimated, and why
    missing: float = 0.0  # the share of the subjects' entries that no score could use
    test_metric: str | None = None  # the one behind p and q, where `metric` would mislead a test
    linear_tests: bool = False  # whether the tests used the `linear_form` of their metric

    @property
    def model_ceiling(self) -> Ceiling:
        """The ceiling that goes with the models' scores."""
        return self.noise_ceiling_cv if self.cross_validated else self.noise_ceiling
