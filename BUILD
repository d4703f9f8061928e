load("//tools/dev/bundle:bundle.bzl", "bundle")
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

wheel(
    name = "wheel",
    srcs = [
        "//python:_larder_programs.py",
        "//python:sources",
    ],
    copies = "//tools/dev/wheel:copies",
    metadata = [
        "README.md",
        "pyproject.toml",
        "//base:version.h",
    ],
    notices = ["@larder_nanobind//:notices"],
    tags = ["manual"],
    visibility = ["//visibility:public"],
)
