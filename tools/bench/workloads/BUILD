load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "workloads",
    srcs = ["workloads.cc"],
    hdrs = ["workloads.h"],
    visibility = ["//tools/bench:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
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
