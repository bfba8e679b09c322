"""An RSA as terminal tables and as files."""

from rich.console import Group, RenderableType
from rich.text import Text

from neurocomp.report.centering import PAIR_FIELDS, SCORE_FIELDS, OtherScores
from neurocomp.report.terminal import heading, notes, number, p_value, stars, table
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.inference import MIN_SUBJECTS_FOR_RANK_TEST, Inference
from neurocomp.rsa.results import Ceiling
from neurocomp.workflows.result import Figures, Tables
from neurocomp.workflows.rsa import RSAResult

FILES = (
    *(f"{name}.csv" for name in ("scores", "comparisons", "layers", "subjects", "seeds")),
    *(f"{name}.{kind}" for name in ("rdms", "scores", "layers") for kind in ("png", "pdf")),
)
_MOST_PAIRS_SHOWN = 15
_TEST_COLUMNS = ("SEM", "q subj.", "95% interval", "q boot.", "")
_TEST_FIELDS = ("sem", "p_subjects", "q_subjects", "se_bootstrap", "p_bootstrap", "q_bootstrap")


def show(result: RSAResult) -> Group:
    def tests(row: Inference) -> list[str]:
        too_few = result.n_subjects < MIN_SUBJECTS_FOR_RANK_TEST
        return [
            number(row.sem),
            "too few" if too_few else p_value(row.q_subjects),
            " to ".join(map(number, row.ci)) if result.n_draws else "–",
            p_value(row.q_bootstrap),
            stars(row.q_bootstrap),
        ]

    others = OtherScores.of(result.models, result.center)
    scores = [
        [model.name, number(model.score), *tests(model), *others.cell(k)]
        for k, model in enumerate(result.models)
    ]
    how = "layers combined, cross-validated" if result.cross_validated else "on all pairs of images"
    parts: list[RenderableType] = [
        heading(f"{result.title}, {result.n_images} images"),
        Text(f"{METRICS[result.metric].label}, {how}\n"),
        table(["Model", "Score", *_TEST_COLUMNS, *others.heading()], scores, left=(0, 6)),
        Text(f"Noise ceiling: {_band(result.model_ceiling)}"),
    ]
    if pairs := result.comparisons:
        if len(pairs) > _MOST_PAIRS_SHOWN:
            pairs = sorted(pairs, key=lambda pair: pair.p_bootstrap)[:_MOST_PAIRS_SHOWN]
        rows = [[f"{pair.a} − {pair.b}", number(pair.difference), *tests(pair)] for pair in pairs]
        parts += [Text(), table(["Difference", "", *_TEST_COLUMNS], rows, left=(0, 6))]
        if hidden := len(result.comparisons) - len(pairs):
            parts.append(Text(f"--out and --json give the {hidden} less clear differences too."))
    if result.cross_validated:
        rows = [
            [model.name, number(best.score), f"{best.name} ({place} of {len(model.layers)})"]
            for model in result.models
            for best in [model.best_layer]
            for place in [model.layers.index(best) + 1]
        ]
        parts += [Text(), table(["Model", "Score", "Best layer (optimistic)"], rows, left=(0, 2))]
        parts.append(Text(f"Noise ceiling for single layers: {_band(result.noise_ceiling)}"))
    seeds = [
        f"{x.name} is the mean of {len(x.seed_scores)} seeds, whose spread is in its interval: "
        f"{', '.join(map(number, x.seed_scores))}."
        for x in result.models
        if x.seed_scores[1:]
    ]
    lines = [_generalisation(result), *others.notes(), *seeds, *result.notes, *result.caveats]
    return Group(*parts, *notes(lines))


def tables(result: RSAResult) -> Tables:
    def tests(row: Inference) -> list[float]:
        return [*row.ci, *(getattr(row, name) for name in _TEST_FIELDS)]

    test_columns = ["ci_low", "ci_high", *_TEST_FIELDS]
    ceiling_columns = ["ceiling_lower", "ceiling_upper"]
    for_models, for_layers = (
        vars(result.model_ceiling).values(),
        vars(result.noise_ceiling).values(),
    )
    layers = [(model.name, layer) for model in result.models for layer in model.layers]
    yield (
        "scores",
        [
            "model",
            "metric",
            "cross_validated",
            "score",
            *test_columns,
            *ceiling_columns,
            *SCORE_FIELDS,
        ],
        (
            [
                m.name,
                result.metric,
                result.cross_validated,
                m.score,
                *tests(m),
                *for_models,
                m.score_centered,
                m.score_uncentered,
            ]
            for m in result.models
        ),
    )
    yield (
        "comparisons",
        ["a", "b", "metric", "difference", *test_columns, *PAIR_FIELDS],
        (
            [
                c.a,
                c.b,
                result.metric,
                c.difference,
                *tests(c),
                *(getattr(c, x) for x in PAIR_FIELDS),
            ]
            for c in result.comparisons
        ),
    )
    yield (
        "layers",
        ["model", "layer", "metric", "score", "sem", "weight", "share", *ceiling_columns],
        (
            [name, x.name, result.metric, x.score, x.sem, x.weight, x.share, *for_layers]
            for name, x in layers
        ),
    )
    yield (
        "seeds",
        ["model", "network", "metric", "score"],
        (
            [model.name, k, result.metric, score]
            for model in result.models
            for k, score in enumerate(model.seed_scores, 1)
        ),
    )
    by_subject = [(model.name, "", model.subject_scores) for model in result.models]
    if result.cross_validated:
        by_subject += [(name, layer.name, layer.subject_scores) for name, layer in layers]
    yield (
        "subjects",
        ["model", "layer", "subject", "metric", "score"],
        (
            [model, layer, subject, result.metric, score]
            for model, layer, scores in by_subject
            for subject, score in zip(result.subjects, scores, strict=True)
        ),
    )


def figures(result: RSAResult) -> Figures:
    from neurocomp.report import rsa_figures

    return rsa_figures.figures(result)


def _band(ceiling: Ceiling) -> str:
    bounds = f"{number(ceiling.lower)} to {number(ceiling.upper)}"
    return "not estimable" if "–" in bounds else bounds


def _generalisation(result: RSAResult) -> str:
    if not result.n_draws:
        wide = "Without a bootstrap, nothing here generalises to new images."
    else:
        over = "subjects and images" if result.n_subjects > 1 else "images, for this subject"
        wide = f"Intervals and stars generalise to new {over} ({result.n_draws} bootstrap draws)."
    narrow = " SEM and q subj. hold for these images only." if result.n_subjects > 1 else ""
    return f"{wide}{narrow} q is p after FDR correction, and one-sided against zero."
