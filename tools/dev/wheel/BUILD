load("//tools/dev/bundle:private_copies.bzl", "private_copies")

exports_files(
    [
        "larder_metadata.py",
        "make_wheel.py",
    ],
    visibility = ["//:__subpackages__"],
)

# The compiled files of //:wheel.
private_copies(
    name = "copies",
    binaries = {
        "//python/bindings:_core.abi3.so": "larder",
        "//python/bindings:_core.cpython-311-x86_64-linux-gnu.so": "larder",
        "//python/table_files:_table_files.so": "larder",
        "//tools:larder-ctl": "larder/_bin",
        "//tools:larder-run": "larder/_bin",
        "//tools:larder-serve": "larder/_bin",
        "//tools:larder-train": "larder/_bin",
    },
    libraries_folder = "larder/_lib",
    opened_libraries = ["libonnxruntime.so.1"],
    tags = ["manual"],
    visibility = ["//:__pkg__"],
)
