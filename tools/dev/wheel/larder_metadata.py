"""The distribution's metadata, from pyproject.toml and base/version.h.

Paths are relative to the repository's root, where both pip and Bazel run this code.
"""

import re
import tomllib
from pathlib import Path

# The libraries are built for glibc 2.28. The wheel holds one module for Python 3.11, and one with
# the stable ABI for every later version.
TAG = "cp311-abi3-manylinux_2_28_x86_64"

_PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
(VERSION,) = re.findall(r'kLarderVersion = "(.+)"', Path("base/version.h").read_text("utf-8"))

# How the names of the wheel, its metadata folder and the source archive begin.
STEM = f"{_PROJECT['name'].replace('-', '_')}-{VERSION}"
DIST_INFO = f"{STEM}.dist-info"


def core_metadata() -> str:
    """Returns the text of a wheel's METADATA, which is also that of a source archive's PKG-INFO."""
    project = dict(_PROJECT)
    del project["dynamic"], project["scripts"]
    lines = [
        "Metadata-Version: 2.2",
        f"Name: {project.pop('name')}",
        f"Version: {VERSION}",
        f"Summary: {project.pop('description')}",
        f"Requires-Python: {project.pop('requires-python')}",
        "Description-Content-Type: text/markdown",
        *(f"Classifier: {classifier}" for classifier in project.pop("classifiers")),
        *(f"Requires-Dist: {requirement}" for requirement in project.pop("dependencies")),
    ]
    for extra, requirements in project.pop("optional-dependencies").items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {needed}; extra == "{extra}"' for needed in requirements]
    readme = Path(project.pop("readme")).read_text("utf-8")
    if project:
        raise ValueError(f"{__file__} does not handle these keys of [project]: {list(project)}")
    return "\n".join([*lines, "", readme])


def dist_info_files() -> dict[str, str]:
    """Returns the texts of the metadata files that need no build, by their paths in the wheel."""
    scripts = "".join(f"{name} = {function}\n" for name, function in _PROJECT["scripts"].items())
    return {
        f"{DIST_INFO}/METADATA": core_metadata(),
        f"{DIST_INFO}/WHEEL": (
            f"Wheel-Version: 1.0\nGenerator: larder\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        ),
        f"{DIST_INFO}/entry_points.txt": f"[console_scripts]\n{scripts}",
    }
