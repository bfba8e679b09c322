"""Guards against counting one person twice, where the inputs' names state no subject.

Names such as `ann_pre` and `S01_half2` state no subject, so they are never grounds for merging
inputs. But they can show that the inputs may not be one for each person, and then the inputs are
refused.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.labelled.sources import Source
from neurocomp.stats.pairs import mean_of_present

# These match subject codes such as S01 and P7. They leave out p05 within a name, which is more
# often a threshold; the s8 of s8wrun1, which is SPM's smoothing; and s3, a common folder.
_CODE_IN_FILE = re.compile(r"(?i:(?<![a-z0-9])s|^(?:pp?|vp))(\d+)(?![\da-z])")
_CODE_AS_FOLDER = re.compile(r"(?:[SP]|(?:s|pp?|vp)(?=0))(\d+)")
# This matches words that mark a part of one person's data, such as half2 or pre.
_PARTS = re.compile(
    r"(?<![a-z0-9])((scan|half|split|part|block|rep|repeat|fold|layer|tp?|bin|window)[_ -]?\d+"
    r"|(ses|sess|session|run)[_ -]?[a-d]|pre|post|odd|even|train|test|retest)(?![a-z0-9])",
    re.IGNORECASE,
)
_OF_A_GROUP = {"average", "avg", "group", "mean"}


def words_of(name: str) -> list[str]:
    """Split a name into words and numbers: `Ann_s01` gives ann, s, 1; `annMask` gives ann, mask."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|[1-9]\d*|0(?!\d)", spaced.casefold())


def code_in(name: str) -> re.Match[str] | None:
    """Find a subject code such as `S01` in a file's name, or else in its two nearest folders.

    Group 1 of the match is the code's number.
    """
    *folders, file = name.replace("\\", "/").split("/")
    in_folders = map(_CODE_AS_FOLDER.fullmatch, folders[::-1][:2])
    return _CODE_IN_FILE.search(file) or next(filter(None, in_folders), None)


def require_people(names: Sequence[str], advice: str) -> None:
    """Refuse names that are about to count as a subject each, if some may be of one person.

    `ann_pre` and `ann_post` are refused, for example. `advice` ends the error message.
    """
    names = [*dict.fromkeys(names)]
    groups = defaultdict(list)
    for name in names:
        groups["rest", _PARTS.sub("", name)].append(name)
        if code := code_in(name):
            groups["code", name[: name.rindex(code[0])] + code[0]].append(name)
    alike = next((x for x in groups.values() if len(x) > 1), None)
    if alike := alike or _crossed(names) or _latencies(names):
        raise InputError(
            f"By their names, {listing((x.removeprefix('/') for x in alike), 4)} may not each be "
            f"another subject. Name them for what they are, as in sub-01_ses-1. {advice}".strip()
        )


def _latencies(names: Sequence[str]) -> list[str]:
    """All the names if they are numbers from 0 in even steps of 5 or more, as milliseconds are."""
    numbers = sorted(int(x) for x in names if x.isdecimal())
    is_steady = len(numbers) == len(names) > 2 and len({*np.diff(numbers)}) == 1
    return [*names] if is_steady and numbers[0] == 0 and numbers[1] >= 5 else []


def _crossed(names: Sequence[str]) -> list[str]:
    """The names that combine two factors, as ann_pre, ann_post, bob_pre and bob_post do.

    The list is empty unless most of the names take part.
    """
    endings = defaultdict(set)
    for name in names:
        for cut in re.finditer(r"[\W_]+", name):
            endings[name[: cut.end()]].add(name[cut.end() :])
    several = [start for start, its_endings in endings.items() if len(its_endings) > 1]
    crossed = {
        start + ending
        for pair in combinations(several, 2)
        if len(shared := endings[pair[0]] & endings[pair[1]]) > 1
        for start in pair
        for ending in shared
    }
    return [x for x in names if x in crossed] if 2 * len(crossed) > len(names) else []


def refuse_group_files(sources: Sequence[Source]) -> None:
    """Refuse a file such as `group_mean.npy` among those of single people."""
    of_group = [
        x.name
        for x in sources
        if x.path and not x.is_keyed and not x.identity.subject
        if _OF_A_GROUP.intersection(words_of(x.title)) or "sub-all" in x.title
    ]
    if 0 < len(of_group) < len(sources):
        raise InputError(
            f"By its name, {listing(of_group, 3)} is of the group, and no subject like the others. "
            "Leave it out, or name it as in sub-01."
        )


def refuse_mean(values: np.ndarray, names: Sequence[str]) -> None:
    """Refuse a row of `values`, (subjects, pairs), that is the mean of the others."""
    mean = mean_of_present(values)
    means = [k for k, x in enumerate(values) if np.allclose(x, mean, 1e-6, 0, equal_nan=True)]
    if len(means) == 1 and len(values) > 2:
        raise InputError(
            f"The brain RDM {names[means[0]]} is the mean of the others, so they would count "
            "twice. Leave it out."
        )


def telling_names(titles: Mapping[str, str]) -> list[str]:
    """Name each subject, using folders to tell apart those whose files have the same title.

    `titles` maps each subject's key to its title, as `Source.owner` gives them. So `ann/rdm.npy`
    and `bob/rdm.npy` are called ann and bob, and not both rdm.
    """
    counts = Counter(titles.values())
    folders = {key: key.split("/")[:-1] for key, title in titles.items() if counts[title] > 1}
    common = {
        x for parts in folders.values() for x in parts if all(x in y for y in folders.values())
    }
    return [
        "/".join(x for x in folders.get(key, ()) if x and x not in common) or title
        for key, title in titles.items()
    ]
