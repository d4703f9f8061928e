load("//tools/dev/bundle:private_copies.bzl", "private_copies")

package(
    default_visibility = ["//:__subpackages__"],
)

exports_files(
    ["_larder_programs.py"],
    visibility = ["//:__pkg__"],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["larder/**"],
        exclude = ["**/__pycache__/**"],
    ),
)

private_copies(
    name = "extension",
    binaries = {
        "//python/bindings:_core.abi3.so": "larder",
        "//python/table_files:_table_files.so": "larder",
    },
    libraries_folder = "larder/_lib",
    opened_libraries = ["libonnxruntime.so.1"],
    visibility = ["//visibility:private"],
)

# The package `larder`, importable by Python 3.12 or later with the folder `python` on PYTHONPATH.
filegroup(
    name = "package",
    srcs = [
        ":extension",
        ":sources",
    ],
)
