"""How far a run has got, and which run it is."""

from pathlib import Path
from typing import Any

import msgspec

from neurocomp.errors import InputError, listing
from neurocomp.networks.checkpoints import CHECKPOINT_FILE
from neurocomp.storage.tensor_files import read_header

KIND = "checkpoint"


class State(msgspec.Struct):
    """The progress of a run, which is stored in the header of its checkpoint."""

    run: dict[str, Any]  # every setting that the weights depend on
    step: int = 0
    hours: float = 0
    history: list[list[float]] = []  # each epoch's mean loss and accuracy


def resume(folder: Path, run: dict[str, Any], others: list[str]) -> State:
    """The state of the checkpoint in `folder`, or a fresh state if there is none.

    A checkpoint whose settings differ from `run` is refused. So is a folder that has no checkpoint
    but holds any of the files `others`, which another run must have left.
    """
    run = msgspec.json.decode(msgspec.json.encode(run))
    if not (path := folder / CHECKPOINT_FILE).is_file():
        if leftovers := [name for name in others if (folder / name).exists()]:
            raise InputError(
                f"{folder} holds {listing(leftovers)} of another run. Use another --out."
            )
        return State(run)
    state = msgspec.json.decode(read_header(path, [KIND], "neurocomp train")["state"], type=State)
    changed = [
        f"{key} {x}, not {run.get(key)}" for key, x in state.run.items() if run.get(key) != x
    ]
    if changed:
        raise InputError(
            f"{folder} holds another run, with {'; '.join(changed[:4])}. Use another --out."
        )
    return state
