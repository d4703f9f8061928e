"""Runs the commands of the README and the manual, and follows their links, from a test's runfiles.

run_pages.py PROGRAM... [--pages PAGE...]
"""

import argparse
import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pages

RUNFILES = Path.cwd()
# Runfiles are links into the checkout, where the BUILD files are.
CHECKOUT = (RUNFILES / "README.md").resolve().parent
SECONDS_PER_PAGE = 240


@functools.cache
def flags_of(binary: str) -> set[str]:
    text = subprocess.check_output([RUNFILES / "tools" / binary, "--help"], text=True)
    flags = re.findall(r"^  --(\w+)", text, flags=re.MULTILINE)
    switches = re.findall(r"^  --(\w+)=(?:true|false)$", text, flags=re.MULTILINE)
    return {*flags, *("no" + name for name in switches)}


def wrong_names(page: str, blocks: list[pages.Block]) -> list[str]:
    faults = []
    for block in blocks:
        for binary, flag in pages.flags_used(block):
            if flag not in flags_of(binary):
                faults.append(f"{page}:{block.line}: {binary} has no flag --{flag}")
        for package, name in pages.labels_used(block):
            build = CHECKOUT / package / "BUILD"
            if not build.exists() or f'name = "{name}"' not in build.read_text():
                faults.append(f"{page}:{block.line}: there is no target //{package}:{name}")
    return faults


def broken_links(page: str) -> list[str]:
    """Only the manual is among the runfiles, as only the manual is in the release archive."""
    faults = []
    for path, anchor in pages.links(Path(page).read_text()):
        target = Path(page).parent / path if path else Path(page)
        if not target.exists() or (anchor and anchor not in pages.anchors(target.read_text())):
            faults.append(f"{page}: the link to {path}#{anchor} is broken")
    return faults


def fill(folder: Path, programs: list[Path]) -> None:
    """Gives the folder the files that pages may take for granted."""
    ncf = Path(os.environ["LARDER_SHARED"]) / "models/ncf"
    (folder / "models/ncf/1").mkdir(parents=True)
    shutil.copyfile(ncf / "model.onnx", folder / "model.onnx")
    shutil.copyfile(ncf / "model.onnx", folder / "models/ncf/1/model.onnx")
    shutil.copyfile(ncf / "pairs.csv", folder / "requests.csv")
    header, *rows = (ncf / "pairs.csv").read_text().splitlines()
    labelled = [f"{header},clicked", *(f"{row},{i % 2}" for i, row in enumerate(rows))]
    (folder / "clicks.csv").write_text("\n".join(labelled) + "\n")
    (folder / "bazel-bin").symlink_to(RUNFILES)
    (folder / ".bin").mkdir()
    for program in programs:
        (folder / ".bin" / program.name).symlink_to(program.resolve())
    (folder / ".bin/python").symlink_to("python3")


def run(code: str, programs: list[Path]) -> list[str]:
    """Runs a page's script in a folder of its own, and returns its output if it fails."""
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        fill(Path(name), programs)
        prelude = (RUNFILES / "tools/dev/doc_commands/prelude.sh").read_text()
        shell = subprocess.Popen(
            ["bash", "-c", f"{prelude}\n{code}\nstop_server"],
            cwd=name,
            env={
                "HOME": name,
                "TMPDIR": name,
                "PATH": f"{name}/.bin:{os.environ['PATH']}",
                "PYTHONPATH": str(RUNFILES / "python"),
                "PYTHONDONTWRITEBYTECODE": "1",
                "ORT_DISABLE_TELEMETRY": "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.wait(SECONDS_PER_PAGE)
        # Also ends what the page left in the background.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        if shell.wait() == 0:
            return []
        log.seek(0)
        return [f"{log.read()[-3000:]}(exit status {shell.returncode})"]


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("programs", nargs="+", type=Path, help="For the pages' PATH.")
    parser.add_argument("--pages", nargs="+", help="Default: all.")
    arguments = parser.parse_args()
    # Pages must reach no server but their own, even where Bazel cannot give a test its own network.
    for port in (6379, 8000, 8001):
        socket.create_server(("127.0.0.1", port)).close()

    faults = []
    ran = 0
    manual = ["README.md", "CHANGELOG.md", *map(str, sorted(Path("docs").rglob("*.md")))]
    for page in arguments.pages or manual:
        blocks = pages.read_blocks(Path(page).read_text())
        faults += wrong_names(page, blocks) + broken_links(page)
        if count := sum(block.runs for block in blocks):
            start = time.monotonic()
            faults += run(pages.script(page, blocks), arguments.programs)
            print(f"{page}: {count} blocks in {time.monotonic() - start:.1f} s", flush=True)
            ran += count
    print(*faults, sep="\n\n")
    return 1 if faults or ran == 0 else 0


if __name__ == "__main__":
    sys.exit(main())
