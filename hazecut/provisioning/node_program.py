"""Build the node agent and its dependencies as a zipapp that needs only the standard library."""

import compileall
import shutil
import tempfile
import zipapp
from importlib.metadata import files
from pathlib import Path
from py_compile import PycInvalidationMode

import paho
import serial

import hazecut_core
import hazecut_edge

# The wire format and its imports.
_CORE_MODULES = ("__init__.py", "model/__init__.py", "model/quantities.py", "model/wire.py")


def write_node_program(path: Path) -> None:
    """Write the executable zipapp to `path`."""
    with tempfile.TemporaryDirectory() as build_directory:
        root = Path(build_directory)
        for package in (hazecut_edge, paho, serial):
            ignore_caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(package.__path__[0], root / package.__name__, ignore=ignore_caches)
        for module in _CORE_MODULES:
            target = root / "hazecut_core" / module
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(hazecut_core.__path__[0], module), target)
        for file in files("paho-mqtt") or []:
            if "licenses" in file.parts:
                shutil.copy(str(file.locate()), root / "paho")
        # Bytecode saves startup time and memory on a node with this Python version. Other
        # versions fall back to the source.
        compileall.compile_dir(
            root,
            quiet=2,
            legacy=True,
            stripdir=root,
            invalidation_mode=PycInvalidationMode.UNCHECKED_HASH,
        )
        zipapp.create_archive(
            root, path, "/usr/bin/env python3", "hazecut_edge.main:main", compressed=True
        )
