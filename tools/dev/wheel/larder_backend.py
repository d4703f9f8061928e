"""The build backend that pip calls (PEP 517). It has Bazel build `//:wheel`.

The hooks run in the repository's root, with nothing but the standard library.
"""

import io
import os
import platform
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from larder_metadata import DIST_INFO, STEM, core_metadata, dist_info_files


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Writes the wheel's metadata, so that pip can resolve dependencies before the long build."""
    Path(metadata_directory, DIST_INFO).mkdir()
    for path, text in dist_info_files().items():
        Path(metadata_directory, path).write_text(text, "utf-8")
    return DIST_INFO


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    """Builds the wheel, and leaves behind only what is in the build's shared cache folder."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit(f"Larder needs Linux on x86-64, not {sys.platform} on {platform.machine()}.")
    # Without this, being terminated would skip the cleaning up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    scratch = Path(tempfile.mkdtemp(prefix="larder-wheel-"))
    try:
        _run_bazel(scratch)
        (wheel,) = (scratch / "bazel-bin/wheel").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
    finally:
        _remove(scratch)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Packs the files that Git tracks, as they are in the working tree."""
    files = {path: Path(path).read_bytes() for path in _source_files()}
    files["PKG-INFO"] = core_metadata().encode()
    name = f"{STEM}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz", format=tarfile.PAX_FORMAT) as archive:
        for path, data in sorted(files.items()):
            entry = tarfile.TarInfo(f"{STEM}/{path}")
            entry.size = len(data)
            entry.mode = 0o755 if os.access(path, os.X_OK) else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return name


def _run_bazel(scratch: Path) -> None:
    # pip clones to a new folder each time, and Bazel would keep a server and an output folder for
    # each clone. This way also leaves alone those of a checkout that someone is working in.
    command = [
        "tools/bazel",
        "--batch",
        f"--output_base={scratch}/output",
        "build",
        f"--symlink_prefix={scratch}/bazel-",
        "//:wheel",
    ]
    # pip's settings for this interpreter would break conda, which is a Python program too.
    environment = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    with subprocess.Popen(command, env=environment) as bazel:
        try:
            status = bazel.wait()
        finally:
            bazel.terminate()
            bazel.wait()
    if status != 0:
        sys.exit("Larder's build failed. The lines above say why.")


def _remove(folder: Path) -> None:
    # Bazel makes its outputs read-only, and links to folders that are not its own.
    for parent, _, _ in os.walk(folder):
        os.chmod(parent, 0o700)
    shutil.rmtree(folder)


def _source_files() -> list[str]:
    if Path("PKG-INFO").exists():  # This is an unpacked source archive.
        paths = [str(path) for path in Path().rglob("*") if "__pycache__" not in path.parts]
    else:
        paths = os.fsdecode(subprocess.check_output(["git", "ls-files", "-z"])).split("\0")
    return [path for path in paths if os.path.isfile(path)]
