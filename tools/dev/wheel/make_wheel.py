"""Packs built files into a wheel. The same files always give the same bytes."""

import argparse
import base64
import csv
import hashlib
import io
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path

from larder_metadata import DIST_INFO, STEM, TAG, dist_info_files


def _contents(files: list[list[str]], notices: list[Path]) -> Iterator[tuple[str, bytes]]:
    """Yields the path and bytes of everything in the wheel but its RECORD."""
    for path, source in sorted((path, Path(source)) for source, path in files):
        if source.is_dir():
            for file in sorted(source.iterdir()):
                yield f"{path}/{file.name}", file.read_bytes()
        else:
            yield path, source.read_bytes()
    for path, text in dist_info_files().items():
        yield path, text.encode()
    yield f"{DIST_INFO}/THIRD_PARTY_NOTICES.txt", b"".join(file.read_bytes() for file in notices)


def _add(wheel: zipfile.ZipFile, path: str, data: bytes) -> None:
    entry = zipfile.ZipInfo(path)
    mode = 0o755 if data.startswith(b"\x7fELF") else 0o644
    entry.external_attr = (stat.S_IFREG | mode) << 16
    wheel.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    parser.add_argument("--file", nargs=2, action="append", metavar=("SOURCE", "PATH_IN_WHEEL"))
    parser.add_argument("--notices", type=Path, action="append", help="licence texts")
    arguments = parser.parse_args()

    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(arguments.folder / f"{STEM}-{TAG}.whl", "w") as wheel:
        for path, data in _contents(arguments.file, arguments.notices):
            _add(wheel, path, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([path, f"sha256={digest.decode()}", len(data)])
        rows.writerow([f"{DIST_INFO}/RECORD", "", ""])
        _add(wheel, f"{DIST_INFO}/RECORD", record.getvalue().encode())


if __name__ == "__main__":
    main()
