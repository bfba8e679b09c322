"""How far a run has got, and which run it is."""

from pathlib import Path
from typing import Any

import msgspec

from neurocomp.data.tensor_files import read_header
from neurocomp.errors import InputError, listing
from neurocomp.networks.checkpoints import CHECKPOINT_FILE

KIND = "checkpoint"


class State(msgspec.Struct):
    run: dict[str, Any]  # all that the weights depend on
    step: int = 0
    hours: float = 0
    history: list[list[float]] = []  # each epoch's mean loss and accuracy


def resume(folder: Path, run: dict[str, Any], others: list[str]) -> State:
    """The state of `run` in `folder`. `others` are the files that no other run may have left."""
    run = msgspec.json.decode(msgspec.json.encode(run))
    if not (path := folder / CHECKPOINT_FILE).is_file():
        if found := [name for name in others if (folder / name).exists()]:
            raise InputError(f"{folder} holds {listing(found)} of another run. Use another --out.")
        return State(run)
    state = msgspec.json.decode(read_header(path, [KIND], "neurocomp train")["state"], type=State)
    if changed := [
        f"{key} {x}, not {run.get(key)}" for key, x in state.run.items() if run.get(key) != x
    ]:
        raise InputError(
            f"{folder} holds another run, with {'; '.join(changed[:4])}. Use another --out."
        )
    return state
