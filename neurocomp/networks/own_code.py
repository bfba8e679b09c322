"""Call a function in a user's own Python file, as `--model FILE.py:function` asks."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from neurocomp.errors import InputError, choose

_MODULE = "neurocomp_model_file"


def call(path: Path, function: str) -> Any:
    """Run the file, and return what its `function` returns. It can import the files beside it."""
    folder, imported = path.resolve().parent, set(sys.modules)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path.resolve())
    sys.path.insert(0, str(folder))
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
        functions = [name for name, value in vars(module).items() if callable(value)]
        return getattr(module, choose("function", function, functions))()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" in line {x.lineno}" for x in frames if x.filename == module.__file__]
        raise InputError(f"{path.name} fails{''.join(places[-1:])}: {error!r}") from error
    finally:
        sys.path.remove(str(folder))
        # Another model's folder may have files of the same names, so these are forgotten.
        for name in set(sys.modules) - imported:
            top = name.partition(".")[0]
            if top not in imported and ((folder / top).is_dir() or (folder / f"{top}.py").exists()):
                del sys.modules[name]
