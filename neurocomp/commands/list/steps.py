"""The steps of `neurocomp list`."""

from neurocomp.brains.designs import SIMULATED
from neurocomp.commands.list.result import Item, Listing
from neurocomp.datasets import catalogue
from neurocomp.networks.zoo import OTHER_MODELS
from neurocomp.options.running import CommandOptions
from neurocomp.salience.maps import PLAIN_MAPS
from neurocomp.storage.result_folder import ResultFolder
from neurocomp.training.recipes import load_recipe

_SIMULATED = Item(
    SIMULATED,
    "Two simulated observers with six visual areas; no evidence about the brain",
    "MIT",
    "Its pRF sizes are those of Benson et al. (2014).",
)


def run(options: CommandOptions, out: ResultFolder | None) -> Listing:
    """Gather the catalogue's entries."""

    def item(name: str, entry: catalogue.Entry) -> Item:
        rois = tuple(entry.rois) if isinstance(entry, catalogue.Dataset) else ()
        return Item(name, entry.description, entry.terms, entry.citation, rois)

    return Listing(
        [item(*entry) for entry in catalogue.datasets().items()],
        [item(*entry) for entry in [*catalogue.stimuli().items(), *catalogue.crops().items()]],
        [
            item(*entry)
            for entry in [*catalogue.checkpoints().items(), *catalogue.trained().items()]
        ],
        OTHER_MODELS,
        [_SIMULATED, *(item(*entry) for entry in catalogue.recordings().items())],
        [item(*entry) for entry in catalogue.salience_models().items()],
        PLAIN_MAPS,
        {name: load_recipe(name).description for name in catalogue.recipes()},
        [item(*entry) for entry in catalogue.choices().items()],
        {
            k: x.description
            for entry in catalogue.datasets().values()
            for k, x in entry.controls.items()
        },
    )
