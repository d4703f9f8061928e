load("//base/build_defs:cc.bzl", "larder_library")
load("//tools/bench:embed.bzl", "embedded_python")

larder_library(
    name = "python_packages",
    srcs = ["python_packages.cc"],
    hdrs = ["python_packages.h"],
    visibility = ["//tools/bench:__subpackages__"],
    deps = [
        "//flow/io/formats:text",
        "//tools/bench:options",
        "//tools/bench/harness",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "python",
    srcs = [
        "predict_suite.cc",
        "time_predict.inc",
    ],
    hdrs = ["predict_suite.h"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":python_packages",
        "//base:status",
        "//flow/io/formats:text",
        "//tools/bench:options",
        "//tools/bench/harness",
        "//tools/bench/workloads",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

embedded_python(
    name = "time_predict",
)
