"""An option is declared once, and its help, provenance and cache key follow."""

import inspect
import pydoc
import subprocess
import sys
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import pytest
from typer.testing import CliRunner

import neurocomp
from neurocomp import InputError, run_features
from neurocomp.cli import app_of
from neurocomp.commands.rsa import RSAOptions
from neurocomp.commands.shared.declaring import all_commands
from neurocomp.options.declaring import STATISTICS, Option, declarations
from neurocomp.options.running import CommandOptions


@pytest.mark.parametrize("command", all_commands(), ids=lambda command: command.name)
def test_help_gives_every_keyword_with_its_type_and_meaning(command):
    function = getattr(neurocomp, f"run_{command.name}".replace("-", "_"))
    text = " ".join(pydoc.render_doc(function).split())
    for name, declared in declarations(command.options).items():
        assert f"{name}: {declared.option.help}".replace("- ", "-") in text.replace("- ", "-")
        assert inspect.signature(function).parameters[name].annotation not in (typing.Any, object)


def test_the_help_of_the_command_line_needs_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "neurocomp", "rsa", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--brain-distance" in run.stdout and "numpy" not in run.stderr


def test_values_are_checked_and_spelled_alike():
    options = RSAOptions(center="UNITS", layers="a, b", bootstrap=np.int64(5), brain=iter("ab"))
    assert (options.center, options.layers, options.brain) == ("units", ("a", "b"), ["a", "b"])
    mistakes = {
        "Did you mean cosine": {"distance": "cosin"},
        "Expected `int` for seed": {"seed": 1.5},
        "input_size must be 2 to 2,048": {"input_size": 1},
        "memory must be above 0": {"memory": 0},
        "center takes one value": {"center": ["none", "units"]},
    }
    for message, values in mistakes.items():
        with pytest.raises(InputError, match=message):
            RSAOptions(**values)


def test_only_what_changes_a_result_changes_its_cache_key():
    usual = RSAOptions().for_cache()
    assert RSAOptions(memory=3, batch_size=2, cache=False, out="x").for_cache() == usual
    assert RSAOptions(precision="bf16").for_cache() != usual


def test_provenance_has_the_options_but_no_path(folder, tmp_path):
    result = run_features("pixels", images=folder, input_size=8, out=tmp_path / "out")
    assert result.provenance["options"]["input_size"] == 8
    assert str(tmp_path) not in str(result.provenance)


def test_images_may_come_as_a_shells_glob_gives_them(cli, folder):
    files = [folder / f"item{k}.png" for k in (3, 1, 2)]
    summary = cli("features", "--images", *files, "--model", "pixels", "--json")
    assert summary["images"] == ["item3", "item1", "item2"]


@dataclass(frozen=True, kw_only=True)
class Lists(CommandOptions):
    levels: Annotated[Sequence[float], Option(STATISTICS, "Q", "Levels.", within=(0, 1))] = (0.5,)
    kinds: Annotated[Sequence[Literal["odd", "even"]], Option(STATISTICS, "K", "Kinds.")] = ()


def test_an_option_of_several_numbers_or_choices_is_checked_and_is_in_the_cache_key(monkeypatch):
    assert Lists(levels=np.array([0, 0.5]), kinds="ODD").for_cache() == {
        "levels": (0, 0.5),
        "kinds": ("odd",),
    }
    for message, values in {"0 to 1": {"levels": [0, 2]}, "mean odd": {"kinds": ["od"]}}.items():
        with pytest.raises(InputError, match=message):
            Lists(**values)
    given = []
    monkeypatch.setattr("neurocomp.cli.flags.run", lambda _, x, __: given.append(Lists(**x).levels))
    app = app_of([replace(all_commands()[0], name="lists", options=Lists)])
    for values in (["0.1", "0.2"], ["0.3"]):
        CliRunner().invoke(app, ["lists", "--levels", *values], catch_exceptions=False)
    assert given == [(0.1, 0.2), (0.3,)]


def test_none_is_the_default_and_a_switch_is_no_number():
    assert RSAOptions(seed=None, device=None, progress=None, bootstrap=None) == RSAOptions()
    assert type(RSAOptions(seed=np.int64(1)).seed) is int
    with pytest.raises(InputError, match="Expected `int` for bootstrap"):
        RSAOptions(bootstrap=True)
    with pytest.raises(InputError, match="study must be given"):
        neurocomp.run_sweep(None)
