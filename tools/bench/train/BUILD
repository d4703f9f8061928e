load("//base/build_defs:cc.bzl", "larder_library")
load("//tools/bench:embed.bzl", "embedded_python")

larder_library(
    name = "train",
    srcs = [
        "experts.cc",
        "experts.h",
        "torch_large_table.inc",
        "torch_train.inc",
        "training_suite.cc",
        "//tools/bench/workloads:feature_models.inc",
        "//tools/bench/workloads:workload.inc",
    ],
    hdrs = ["training_suite.h"],
    data = ["//tools:larder-train"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "//flow/model/report",
        "//flow/synthetic:dlrm",
        "//tools/bench:options",
        "//tools/bench/harness",
        "//tools/bench/python:python_packages",
        "//tools/bench/workloads",
        "//tools/cli",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

embedded_python(
    name = "torch_large_table",
)

embedded_python(
    name = "torch_train",
)
