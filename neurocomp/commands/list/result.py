"""What `neurocomp list` returns, and how that is shown and written."""

from dataclasses import dataclass, field

from neurocomp.report.blocks import Block, Heading, Indented, Table
from neurocomp.report.result import Result, Tables


@dataclass(frozen=True)
class Item:
    name: str
    description: str
    terms: str
    citation: str
    rois: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing(Result):
    datasets: list[Item]
    stimuli: list[Item]
    models: list[Item]
    other_models: dict[str, str]
    identification_datasets: list[Item]
    maps: list[Item]
    other_maps: dict[str, str]
    recipes: dict[str, str]
    eye_tracking: list[Item]
    controls: dict[str, str] = field(default_factory=dict)

    HEADING = "Catalogue"
    FILES = ("catalogue.csv",)
    HAS_REPORT = False

    def show(self) -> list[Block]:
        parts: list[Block] = []
        sections = {
            "Brain data for rsa (--dataset)": (self.datasets, {}),
            "Brain data for prf-identify (--dataset)": (self.identification_datasets, {}),
            "Eye tracking for global-salience": (self.eye_tracking, {}),
            "Images": (self.stimuli, {}),
            "Maps (--map)": (self.maps, self.other_maps),
            "Models (--model)": (self.models, self.other_models),
        }
        for title, (items, others) in sections.items():
            parts.append(Heading(title, is_major=True))
            for item in items:
                lines = [item.description, f"Terms: {item.terms}", f"Cite: {item.citation}"]
                name = f"{item.name} (--roi {', '.join(item.rois)})" if item.rois else item.name
                parts += [Heading(name), Indented("\n".join(lines)), ""]
            if others:
                parts += [Table(["Also", ""], others.items(), left=(0, 1)), ""]
        parts.append(Heading("Control models for the 92 images (--model)", is_major=True))
        parts += [Table(["Name", ""], self.controls.items(), left=(0, 1)), ""]
        parts.append(Heading("Recipes for train (--recipe)", is_major=True))
        return [*parts, Table(["Name", ""], self.recipes.items(), left=(0, 1))]

    def tables(self) -> Tables:
        kinds = {
            "dataset": [*self.datasets, *self.identification_datasets, *self.eye_tracking],
            "stimuli": self.stimuli,
            "model": self.models,
            "map": self.maps,
        }
        rows = (
            [kind, item.name, item.description, item.terms, item.citation]
            for kind, items in kinds.items()
            for item in items
        )
        yield ("catalogue", ["kind", "name", "description", "terms", "citation"], rows)
