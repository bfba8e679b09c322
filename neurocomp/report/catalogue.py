"""The catalogue, and what was fetched from it."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from neurocomp.report.terminal import heading, notes, table
from neurocomp.workflows.cache import CacheResult
from neurocomp.workflows.catalogue import Fetched, Listing
from neurocomp.workflows.result import Tables

FILES = ("catalogue.csv",)


def show_listing(listing: Listing) -> Group:
    parts: list[RenderableType] = []
    sections = {
        "Brain data for rsa (--dataset)": (listing.datasets, {}),
        "Brain data for prf-identify (--dataset)": (listing.identification_datasets, {}),
        "Eye tracking for global-salience": (listing.eye_tracking, {}),
        "Images": (listing.stimuli, {}),
        "Maps (--map)": (listing.maps, listing.other_maps),
        "Models (--model)": (listing.models, listing.other_models),
    }
    for title, (items, others) in sections.items():
        parts.append(Text(title, style="bold underline"))
        for item in items:
            lines = [item.description, f"Terms: {item.terms}", f"Cite: {item.citation}"]
            name = f"{item.name} (--roi {', '.join(item.rois)})" if item.rois else item.name
            parts += [heading(name), Padding(Text("\n".join(lines)), (0, 0, 1, 2), expand=False)]
        if others:
            parts += [table(["Also", ""], others.items(), left=(0, 1)), Text()]
    parts.append(Text("Recipes for train (--recipe)", style="bold underline"))
    return Group(*parts, table(["Name", ""], listing.recipes.items(), left=(0, 1)))


def tables(listing: Listing) -> Tables:
    kinds = {
        "dataset": [*listing.datasets, *listing.identification_datasets, *listing.eye_tracking],
        "stimuli": listing.stimuli,
        "model": listing.models,
        "map": listing.maps,
    }
    rows = (
        [kind, item.name, item.description, item.terms, item.citation]
        for kind, items in kinds.items()
        for item in items
    )
    yield ("catalogue", ["kind", "name", "description", "terms", "citation"], rows)


def show_cache(cache: CacheResult) -> Group:
    rows = [[x.name, f"{x.n_files:,}", f"{x.bytes / 1e6:,.1f}"] for x in cache.parts]
    state = (
        "The computed results have been deleted."
        if cache.cleared
        else "--clear deletes computed results."
    )
    weights = "Downloaded weights lie in Hugging Face's and torch's own caches."
    return Group(
        heading(cache.folder), table(["Folder", "Files", "MB"], rows), *notes([state, weights])
    )


def show_fetched(fetched: Fetched) -> Group:
    parts: list[RenderableType] = []
    for name, paths in fetched.files.items():
        parts.append(heading(f"{name} is ready"))
        parts += [
            Text(f"  {path}", overflow="fold")
            for path in paths or ["it comes with, or is kept by, its library"]
        ]
    advice = [f"On the offline machine, set NEUROCOMP_DATA to a copy of {fetched.folder}"]
    return Group(*parts, *notes(advice if fetched.folder else []))
