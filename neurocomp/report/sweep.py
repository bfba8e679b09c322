"""A sweep as leaderboards: in the terminal, as tables and as a figure."""

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from neurocomp.report.centering import SCORE_FIELDS, OtherScores
from neurocomp.report.terminal import heading, notes, number, p_value, table
from neurocomp.rsa.comparators import METRICS
from neurocomp.training.recipes import settings_of
from neurocomp.workflows.result import Figures, Tables
from neurocomp.workflows.sweep import SweepResult
from neurocomp.workflows.sweep_rsa import Leaderboard

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILES = (
    *(f"{x}.csv" for x in ("scores", "comparisons", "layers", "runs", "failures")),
    "leaderboard.png",
    "leaderboard.pdf",
)
_MOST_SHOWN = 50
_TESTS = (
    "sem",
    "p_subjects",
    "q_subjects",
    "p_bootstrap",
    "q_bootstrap",
    "q_against_best",
    "n_better",
)


def show(result: SweepResult) -> Group:
    parts: list[RenderableType] = []
    lines = [f"Reused from an earlier sweep: {result.n_reused}."] * bool(result.n_reused)
    for board in result.leaderboards:
        others = OtherScores.of(board.models, board.center)
        rows = [
            [
                str(k),
                x.name,
                number(x.score),
                " to ".join(map(number, x.ci)) if board.n_draws else "–",
                p_value(x.q_bootstrap),
                p_value(x.q_against_best),
                str(x.n_better) if board.n_draws else "–",
                x.best_layer.name,
                *others.cell(k - 1),
            ]
            for k, x in enumerate(board.models[:_MOST_SHOWN], 1)
        ]
        columns = [
            "",
            "Model",
            "Score",
            "95% interval",
            "q, zero",
            "q, first",
            "Beaten by",
            "Best layer",
            *others.heading(),
        ]
        ceiling = " to ".join(map(number, vars(board.noise_ceiling).values()))
        title = (
            f"{board.dataset} {board.roi}, {board.n_subjects} subjects, {board.n_images} images\n"
        )
        parts += [
            Text(),
            heading(title),
            table(columns, rows, left=(1, 7)),
            Text(f"Noise ceiling: {ceiling}"),
        ]
    if result.leaderboards:
        tests = (
            "Tests generalise over subjects and images. q is p after FDR correction: over the "
            "models against zero, and over all their pairs."
        )
        label = METRICS[result.metric or ""].label
        lines.append(f"{label}, layers combined and cross-validated. {tests * bool(board.n_draws)}")
        lines += others.notes()
        lines += [f"scores.csv has the models below place {_MOST_SHOWN}."] * (
            len(board.models) > _MOST_SHOWN
        )
    if rows := [
        [name, number(x.top1), number(x.top5), f"{x.hours:.2f}"] for name, x in result.runs.items()
    ]:
        parts += [Text(), table(["Run", "Top-1", "Top-5", "Hours"], rows)]
    if result.failures:
        parts += [Text(), table(["FAILED", "Why"], result.failures.items(), left=(0, 1))]
    return Group(*parts[1:], *notes([*lines, *result.notes, *result.caveats]))


def tables(result: SweepResult) -> Tables:
    if boards := [([x.dataset, x.roi, result.metric], x) for x in result.leaderboards]:
        keys = ["dataset", "roi", "metric"]
        yield (
            "scores",
            [
                *keys,
                "rank",
                "model",
                "n_seeds",
                "score",
                "ci_low",
                "ci_high",
                *_TESTS,
                "ceiling_lower",
                "ceiling_upper",
                *SCORE_FIELDS,
            ],
            (
                [
                    *key,
                    k,
                    x.name,
                    len(x.seed_scores),
                    x.score,
                    *x.ci,
                    *(getattr(x, name) for name in _TESTS),
                    *vars(board.noise_ceiling).values(),
                    *(getattr(x, name) for name in SCORE_FIELDS),
                ]
                for key, board in boards
                for k, x in enumerate(board.models, 1)
            ),
        )
        yield (
            "comparisons",
            [*keys, *result.leaderboards[0].comparisons],
            (
                [*key, board.models[a].name, board.models[b].name, *values]
                for key, board in boards
                for a, b, *values in zip(
                    *(x.tolist() for x in board.comparisons.values()), strict=True
                )
            ),
        )
        yield (
            "layers",
            [*keys, "model", "layer", "score", "sem", "share"],
            (
                [*key, model.name, x.name, x.score, x.sem, x.share]
                for key, board in boards
                for model in board.models
                for x in model.layers
            ),
        )
    if runs := [
        {"run": name, "data": x.data, "top1": x.top1, "top5": x.top5, "hours": x.hours}
        | {
            key: " ".join(map(str, value)) if isinstance(value, tuple) else value
            for key, value in settings_of(x.recipe).items()
        }
        for name, x in result.runs.items()
    ]:
        columns = [*dict.fromkeys(key for run in runs for key in run)]
        yield "runs", columns, ([run.get(key) for key in columns] for run in runs)
    yield "failures", ["name", "error"], result.failures.items()


def figures(result: SweepResult) -> Figures:
    from neurocomp.report.style import as_tex, captioned, new_figure

    if not (boards := result.leaderboards):
        return {}
    height = 1.2 + 0.24 * min(len(boards[0].models), _MOST_SHOWN)
    grid = new_figure(9, 0.8 + height * len(boards)).subplots(len(boards), squeeze=False)
    for ax, board in zip(grid.flat, boards, strict=True):
        plot_leaderboard(board, ax).set_xlabel(
            f"{as_tex(METRICS[result.metric or ''].label)}, cross-validated"
        )
    caption = "Lines: 95% interval over subjects and images. Grey band: noise ceiling. "
    caption += "Blue: not reliably below the first."
    caption += OtherScores.of(board.models, board.center).caption()
    return {"leaderboard": captioned(ax, [caption, *result.caveats])}


def plot_leaderboard(board: Leaderboard, ax: "Axes | None" = None) -> "Axes":
    """The best models' scores and intervals, beside the noise ceiling."""
    from neurocomp.report.style import axes, colour, literal

    models = board.models[:_MOST_SHOWN]
    ax = axes(ax, 9, 1.2 + 0.24 * len(models))
    for k, model in enumerate(models):
        shade = "0.45" if model.q_against_best < 0.05 else colour(0)
        ax.plot(model.ci, [k, k], color=shade, linewidth=1.2)
        ax.plot(model.score, k, "o", color=shade, markersize=5)
    if others := OtherScores.of(models, board.center):
        ax.plot(others.values, range(len(models)), "D", color="black", mfc="white", ms=4)
    ax.axvspan(board.noise_ceiling.lower, board.noise_ceiling.upper, color="0.85", linewidth=0)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(models)), [literal(x.name) for x in models], fontsize=9)
    ax.set(ylim=(len(models) - 0.4, -0.6), xlabel="Score")
    ax.set_title(literal(f"{board.dataset} {board.roi}"), fontsize=11)
    return ax
