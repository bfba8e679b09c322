"""One of an option's inputs, with the identity that its name gives."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neurocomp.errors import about
from neurocomp.grouping import grouped
from neurocomp.labelled.identity import Identity, stem_of, without_entities


@dataclass(frozen=True, eq=False)
class Source:
    """One input: a file, several files that are read as one, or an object in memory."""

    value: Any  # what its reader takes, such as a path or an array
    name: str  # for messages: the path as it was given, a dict's key, or its place in a list
    identity: Identity = Identity()  # noqa: RUF009
    path: Path | None = None  # its first file
    part: str | None = None  # the NAME of FILE:NAME
    argument: int = 0  # its place among the option's values; a pattern's matches share one
    is_keyed: bool = False  # whether the user named it, as a key of a dict

    @property
    def title(self) -> str:
        """A short name, without folders and suffixes."""
        if self.is_keyed or not self.path:
            return self.name
        stem = re.sub(r"(\.[a-z][a-z0-9]*)?(\.gz)?$", "", stem_of(self.path), flags=re.IGNORECASE)
        return f"{stem}:{self.part}" if self.part else stem

    def stating(self, identity: Identity, value: Any) -> Source:
        """Record that this source was read as `value`, and that its content states `identity`.

        A file that is named for one subject and holds another's data is refused.
        """
        if self.is_keyed:  # whoever names the inputs in a dict has the last word
            return replace(self, value=value, identity=self.identity.filled(identity))
        with about(self.name):
            return replace(self, value=value, identity=self.identity.confirmed(identity))

    def owner(self) -> tuple[str, str]:
        """Whose data this is: a key that is equal for one person's sources, and a name to show.

        Where no subject is stated, the rest of the name stands for one. So `ann_run-1.npy` and
        `ann_run-2.npy` are of one person, `ann`, and `bob_run-1.npy` is of another.
        """
        if self.identity.subject:
            return self.identity.key("subject"), self.identity.subject
        if not self.path and not self.is_keyed:
            return self.name, self.name
        name = without_entities(self.title)
        if self.is_keyed or not self.path:
            return Identity(subject=name).key("subject"), name or "subject"
        return f"{folder_key(self.path)}/{name}", name or "subject"


def folder_key(path: Path) -> str:
    """A file's folder, less the parts of it that name a session or a run."""
    return "/".join(map(without_entities, path.parent.parts))


def as_list(option: Any) -> list[Any]:
    """The values of an option as a list, whether it was given None, one value or several."""
    if isinstance(option, list | tuple):
        return list(option)
    return [] if option is None else [option]


def bundled(sources: Sequence[Source], key: Callable[[Source], Hashable]) -> list[Source]:
    """Merge sources that have the same `key`. A merged source's value is the tuple of theirs."""
    bundles = []
    for first, *others in grouped((key(source), source) for source in sources).values():
        value = tuple(x.value for x in (first, *others)) if others else first.value
        bundles.append(replace(first, value=value, identity=shared_identity([first, *others])))
    return bundles


def shared_identity(sources: Sequence[Source]) -> Identity:
    """The identity that keeps only the fields in which all sources agree."""
    first, *others = (source.identity for source in sources)
    shared = [x for x in vars(first) if all(other.key(x) == first.key(x) for other in others)]
    return Identity(**{field: getattr(first, field) for field in shared})
