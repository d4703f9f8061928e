load("//base/build_defs:cc.bzl", "larder_library")
load("//tools/bench:embed.bzl", "embedded_python")

larder_library(
    name = "workloads",
    srcs = [
        "requests.cc",
        "row_sampler.cc",
        "row_sampler.h",
        "workloads.cc",
    ],
    hdrs = [
        "requests.h",
        "workloads.h",
    ],
    visibility = ["//tools/bench:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats/npy",
        "//flow/synthetic:dlrm",
        "//tools/bench:options",
        "//tools/cli",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

# The training suite runs the definition of `experts` in PyTorch.
[
    embedded_python(
        name = name,
        visibility = ["//tools/bench/train:__pkg__"],
    )
    for name in [
        "feature_models",
        "workload",
    ]
]
