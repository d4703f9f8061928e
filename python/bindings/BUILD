load("//base/build_defs:cc.bzl", "larder_binary")

# The extension module. One file serves Python 3.12 and later through the stable ABI, and Python
# 3.11 needs a file of its own.
[larder_binary(
    name = name,
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    additional_linker_inputs = ["exports.lds"],
    copts = ["-fvisibility=hidden"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    tags = tags,
    visibility = [
        "//python:__subpackages__",
        "//tools/dev/wheel:__pkg__",
    ],
    deps = [
        nanobind,
        "//base:borrowed_threads",
        "//base:shared_library",
        "//base:status",
        "//base:system",
        "//base:trace",
        "//device:tensor",
        "//flow:signature",
        "//flow/graph/onnx:reader",
        "//flow/io/batches",
        "//flow/io/formats/arrow",
        "//flow/io/row_files",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/model/config",
        "//flow/model/quantize",
        "//flow/model/report",
        "//flow/model/score:arrow_scorer",
        "//flow/model/score:tensor_matcher",
        "//flow/model/service",
        "//flow/model/service:model_paths",
        "//flow/model/settings",
        "//flow/model/store_jobs",
        "//flow/model/store_jobs:model_folder",
        "//ps/trainable",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
) for name, nanobind, tags in [
    ("_core.abi3.so", "@larder_nanobind//:abi3", []),
    (
        "_core.cpython-311-x86_64-linux-gnu.so",
        "@larder_nanobind//:cp311",
        ["manual"],
    ),
]]
