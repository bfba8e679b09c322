"""Who, where and when brain data belongs to, as its file's name or its descriptors state it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurocomp.errors import InputError, listing

Descriptors = Mapping[str, Sequence[str]]
"""For some fields of `Identity`, the value of each row of a table, or of each RDM of a stack."""

# The words by which a descriptor, a variable or a part of a file's name gives each field.
_WORDS = {
    "subject": "subject|subj|sub|participant",
    "session": "session|sess|ses|visit|day",
    "task": "task",
    "run": "run",
    "region": "region|roi|area",
    "time": "timepoint|time|latency|latencie",
}
# Visual areas, and the hemispheres, are so often named alone that they need no word in front.
_REGIONS = re.compile(
    r"(?<![a-z0-9])(h?v[1-8][abdv]{0,2}|[acph]?it|itc|evc|vtc|l?otc|lo(?:c|1|2|12)?|[vt]o[12]|h?mt"
    r"|[lr]?(?:ffa|ofa|ppa|opa|eba|fba|rsc|vwfa)[12]?|ips\d?|phc[12]?|p?sts)(?![a-z0-9])",
    re.IGNORECASE,
)
_HEMISPHERES = re.compile(r"(?<![a-z0-9])([lr]h|hemi-[lr]|left|right)(?![a-z0-9])", re.IGNORECASE)
_LATENCY = re.compile(
    r"(?<![a-z0-9.])t?(-?\d+(?:\.\d+)? ?ms|-?\d+\.\d+ ?s)(?![a-z0-9])", re.IGNORECASE
)
# Templates and group masks are often named like this, though they belong to no one.
_NOBODY = {"all", "average", "avg", "cortical", "fsaverage", "group", "mean", "template"}
SCAN_SUFFIX = re.compile(r"(\.(func|shape|label))?\.gii$|\.(nii(\.gz)?|mg[zh]|img)$", re.IGNORECASE)


@dataclass(frozen=True)
class Identity:
    """Whose data this is, and from which session, task, run, brain region and time.

    Each field is spelled as it was written, such as `sub-01`, and is empty if it is not known.
    """

    subject: str = ""
    session: str = ""
    task: str = ""
    run: str = ""
    region: str = ""
    time: str = ""

    def key(self, field: str) -> str:
        """A field in the spelling that is compared: `sub-01`, `Subject 1` and `1` all give `1`."""
        text = getattr(self, field).casefold()
        text = re.sub(rf"^(({_WORDS[field]})([\W_]+|(?=\d)))+", "", text).removesuffix(".0")
        return text if field == "time" else re.sub(r"(?<!\d)0+(?=\d)", "", text)

    def filled(self, other: Identity) -> Identity:
        """This identity, with its unknown fields taken from `other`."""
        return replace(other, **{field: text for field, text in vars(self).items() if text})

    def agrees(self, other: Identity, fields: Iterable[str]) -> bool:
        """Whether the two are equal in each of `fields` that both know."""
        keys = [(self.key(field), other.key(field)) for field in fields]
        return all(a == b for a, b in keys if a and b)

    def confirmed(self, stated: Identity) -> Identity:
        """Complete the identity from a file's name by the one that is `stated` inside the file.

        Two different subjects are refused. Spellings with the same number, such as `sub-01` and
        `S1`, count as one subject.
        """
        numbers = [re.findall(r"\d+", x.key("subject")) for x in (self, stated)]
        same_number = numbers[0] and numbers[0] == numbers[1]
        if not self.agrees(stated, ["subject"]) and not same_number:
            raise InputError(
                f"It is named for {self.subject}, but holds the data of {stated.subject}. "
                "Rename it, or mend what it states."
            )
        return self.filled(stated)


def field_named(heading: str) -> str | None:
    """The field of `Identity` that a heading such as `subj` or `ROIs` stands for, or None."""
    word = re.sub(r"[\W_]", "", heading.casefold())
    for field, words in _WORDS.items():
        if re.fullmatch(rf"({words})s?((id|name|label|number|num|nr|no|ms|sec)s?)?", word):
            return field
    return None


def identity_of_rows(descriptors: Descriptors) -> Identity:
    """The identity that all rows of a table share. Several subjects or regions are refused."""
    values = {field: [*dict.fromkeys(filter(None, rows))] for field, rows in descriptors.items()}
    for field in ("subject", "region"):
        if len(values.get(field, ())) > 1:
            raise InputError(
                f"It holds the {field}s {listing(values[field])}. Give a file for each."
            )
    return Identity(**{field: x[0] for field, x in values.items() if len(x) == 1})


def identity_of_name(name: str, bids_only: bool = False) -> Identity:
    """Read an identity from a name, such as BIDS's `sub-01_ses-a` or the looser `subj1 run 2`.

    With `bids_only`, the looser forms are ignored. That is for a name that may be an image's, where
    `subject1` could be a portrait.
    """
    fields = {}
    for field in _WORDS:
        if matches := _entity(field, bids_only).findall(name):
            fields[field] = matches[-1]
    identity = Identity(**fields)
    if identity.key("subject") in _NOBODY:
        identity = replace(identity, subject="")
    if bids_only:
        return identity
    rest = re.sub(r"(?i)rdms?|betas?", "_", without_entities(name))  # as in `EVCrdm`
    places = [*_HEMISPHERES.findall(rest), identity.key("region"), *_REGIONS.findall(rest)]
    latency = " ".join(_LATENCY.findall(rest))
    return replace(identity, region=" ".join(filter(None, places)), time=identity.time or latency)


def identity_of_path(path: str | os.PathLike[str], bids_only: bool = False) -> Identity:
    """Read an identity from a file's name, and fill it in from its folders, the nearest first."""
    *folders, name = Path(os.path.normpath(path)).parts or [""]
    identity = identity_of_name(name, bids_only)
    if folders and _REGIONS.fullmatch(folders[-1]):
        identity = identity.filled(Identity(region=folders[-1]))
    for depth, folder in enumerate(reversed(folders)):
        stated = identity_of_name(folder, bids_only=True)
        loose = identity_of_name(folder)
        # In a folder's name, a loose form counts at its start, or if it is padded like `subj01`.
        if folder.startswith(loose.subject) or re.search(r"\D0\d", loose.subject):
            stated = stated.filled(Identity(subject=loose.subject))
        if depth < 2:
            stated = stated.filled(Identity(session=loose.session, run=loose.run))
        identity = identity.filled(stated)
    return identity


def without_entities(name: str, bids_only: bool = False) -> str:
    """A name without its subject, session, task and run: `sub-01_run-2_betas` gives `betas`."""
    for field in ("subject", "session", "task", "run"):
        name = _entity(field, bids_only).sub("", name)
    return re.sub(r"([._ -])[._ -]+", r"\1", name).strip("._- ")


def without_places(name: str) -> str:
    """What is left of a name without the visual areas and hemispheres that it mentions."""
    return _REGIONS.sub("", _HEMISPHERES.sub("", name))


def require_one_place_and_time(identities: Sequence[Identity], advice: str) -> None:
    """Refuse data of several regions or times, which would otherwise pass for subjects.

    `advice` ends the error message. In it, `{}` stands for the first region or time.
    """
    for field in ("region", "time"):
        values = {x.key(field): getattr(x, field) for x in identities if x.key(field)}
        if len(names := [*values.values()]) > 1:
            raise InputError(
                f"The brain data mixes {listing(names, 6)}, which are {field}s and not subjects. "
                + advice.format(names[0].removeprefix("Time: "))
            )


def _entity(field: str, bids_only: bool) -> re.Pattern[str]:
    """A pattern for one field in a name, such as `sub-01`, but not `HarvardOxford-sub-maxprob`."""
    bids = {"subject": "sub", "session": "ses", "region": "(?:roi|region)"}.get(field, field)
    pattern = rf"(?:(?<![a-z0-9-])|(?<=-)(?={bids}-\d)){bids}-[a-z0-9]+"
    if field == "time":
        pattern = r"(?<![a-z])time[-_: ]*\d+(?:\.\d+)?"
    elif not bids_only:
        pattern += rf"|(?<![a-z])(?:{_WORDS[field]})[-_: ]*\d+"
    return re.compile(pattern, re.IGNORECASE)


def stem_of(path: Path) -> str:
    """A file's name without the suffix of a brain image, such as `.nii.gz`."""
    return SCAN_SUFFIX.sub("", path.name)
