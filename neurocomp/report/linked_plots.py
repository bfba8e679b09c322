"""The thesis's figure 8.7: linked scatter plots of confidence, with the stimulus on hover."""

from __future__ import annotations

from itertools import combinations, islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from bokeh import models
from bokeh.embed import components
from bokeh.layouts import gridplot
from bokeh.plotting import figure
from bokeh.resources import Resources

from neurocomp.report.style import COLOURS, colour

if TYPE_CHECKING:
    from neurocomp.commands.prf_identify.result import IdentifyResult

_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "hex", "plus", "star")
_MOST_PANELS = 6  # of each kind
_MANY_POINTS = 200  # more are drawn smaller
_TOOLTIP = '<img src="@picture" width="128"><br><b>@image</b><br>$name'
_TOOLS = "tap,pan,box_zoom,reset"
_HELP = (
    "<p>Confidence in each image. Hover over a point to see the image, click to highlight it "
    "everywhere, and click an area in the legend to hide it.</p>"
)

_Axis = tuple[str | None, str | None]  # a map, and a subject or else their mean


def as_html(result: IdentifyResult) -> str:
    """HTML with Bokeh's script inline."""
    script, div = components(linked_plots(result))
    bokeh = Resources("inline", components=["bokeh"], log_level="error").render_js()
    return _HELP + bokeh + div + script


def linked_plots(result: IdentifyResult) -> Any:
    """Map against map, and subject against subject. All points of an image are one row of data."""
    columns = {"image": [*result.images], "picture": result.thumbnails}
    source = models.ColumnDataSource(columns, name="images")
    by_map = (((a, None), (b, None)) for a, b in combinations(result.maps, 2))
    by_subject = (((x, a), (x, b)) for a, b in pairwise(result.subjects) for x in result.maps)
    pairs: list[tuple[_Axis, _Axis]] = [*islice(by_map, _MOST_PANELS)]
    pairs += islice(by_subject, _MOST_PANELS)
    plots, glyphs = list[Any](), dict[str, list[Any]]()
    for axes in pairs or [((None, None), (result.maps[0], None))]:
        plot: Any = figure(width=330, height=330, tools=_TOOLS, name=f"plot{len(plots)}")
        for axis, (name, subject) in zip((plot.xaxis, plot.yaxis), axes, strict=True):
            mean = "mean over subjects" if len(result.subjects) > 1 and name else None
            label = ", ".join(filter(None, [name or "Image", subject or mean]))
            axis.axis_label = models.PlainText(label)
            axis.axis_label_text_font_style = "normal"
        for k, roi in enumerate(result.rois[: len(COLOURS)]):
            x, y = (source.add(_confidence(result, roi, *axis)) for axis in axes)
            points = plot.scatter(
                x,
                y,
                source=source,
                name=roi,
                marker=_MARKERS[k],
                size=7 if result.n_images <= _MANY_POINTS else 3.5,
                color=colour(k),
                alpha=0.7,
                nonselection_alpha=0.08,
                selection_alpha=1,
                selection_line_color="black",
            )
            glyphs.setdefault(roi, []).append(points)
        plot.add_tools(models.HoverTool(tooltips=_TOOLTIP, limit=1))
        if pairs:
            equal = models.Slope(gradient=1, y_intercept=0, line_color="grey", line_dash="dashed")
            plot.add_layout(equal)
        plots.append(plot)
    legend = models.Legend(ncols=3, click_policy="hide", border_line_color=None)
    for roi, (first, *others) in glyphs.items():
        legend.items.append(models.LegendItem(label={"value": roi}, renderers=[first]))
        for other in others:
            first.js_link("visible", other, "visible")
    plots[0].add_layout(legend, "above")
    return gridplot(plots, ncols=3, toolbar_options={"logo": None})


def _confidence(
    result: IdentifyResult, roi: str, name: str | None, subject: str | None
) -> np.ndarray:
    if name is None:
        return np.arange(result.n_images) + 1
    rows = [x.confidence for x in result.select(name, roi) if subject in (None, x.subject)]
    return np.mean(rows, axis=0) if rows else np.full(result.n_images, np.nan)
