load("//tools/dev/bundle:bundle.bzl", "bundle")
load("//tools/dev/bundle:private_copies.bzl", "private_copies")
load("//tools/dev/wheel:wheel.bzl", "wheel")

exports_files([
    ".clang-tidy",
    "CHANGELOG.md",
    "README.md",
])

bundle(
    name = "dist",
    binaries = [
        "//tools:larder-bench",
        "//tools:larder-ctl",
        "//tools:larder-run",
        "//tools:larder-serve",
        "//tools:larder-train",
    ],
    documents = [
        "CHANGELOG.md",
        "README.md",
        "//docs:pages",
    ],
    folder = "larder",
    headers = {
        "//flow/sched/plugin:loader_api.h": "larder/loader_api.h",
        "@dlpack//:include/dlpack/dlpack.h": "dlpack/dlpack.h",
    },
    opened_libraries = ["libonnxruntime.so.1"],
    visibility = ["//visibility:public"],
)

private_copies(
    name = "wheel_copies",
    binaries = {
        "//python/bindings:_core.abi3.so": "larder",
        "//python/bindings:_core.cpython-311-x86_64-linux-gnu.so": "larder",
        "//tools:larder-ctl": "larder/_bin",
        "//tools:larder-run": "larder/_bin",
        "//tools:larder-serve": "larder/_bin",
        "//tools:larder-train": "larder/_bin",
    },
    libraries_folder = "larder/_lib",
    opened_libraries = ["libonnxruntime.so.1"],
    root = "wheel_files",
    tags = ["manual"],
)

wheel(
    name = "wheel",
    srcs = [
        "//python:_larder_programs.py",
        "//python:sources",
    ],
    copies = ":wheel_copies",
    metadata = [
        "README.md",
        "pyproject.toml",
        "//base:version.h",
    ],
    notices = ["@larder_nanobind//:notices"],
    tags = ["manual"],
)
