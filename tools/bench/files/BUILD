load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "files",
    srcs = ["files_suite.cc"],
    hdrs = ["files_suite.h"],
    data = ["//tools:larder-run"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:status",
        "//flow/model",
        "//flow/model:runtime",
        "//tools/batches:open",
        "//tools/bench:measure",
        "//tools/bench:suites",
        "//tools/cli:output",
        "//tools/cli:process",
        "//tools/run:score",
        "//tools/run:stats",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)
