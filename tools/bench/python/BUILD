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
        "python_suites.cc",
        "time_predict.inc",
        "time_run.inc",
    ],
    hdrs = ["python_suites.h"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":python_packages",
        "//base:status",
        "//flow/io/formats:text",
        "//tools/bench:options",
        "//tools/bench/cached:placement",
        "//tools/bench/harness",
        "//tools/bench/workloads",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

embedded_python(
    name = "time_predict",
)

embedded_python(
    name = "time_run",
)
