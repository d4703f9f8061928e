load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "files",
    srcs = ["files_suite.cc"],
    hdrs = ["files_suite.h"],
    data = ["//tools:larder-run"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/model/report",
        "//flow/model/score:scoring_job",
        "//flow/synthetic:dlrm",
        "//tools/bench:suites",
        "//tools/bench/harness",
        "//tools/cli",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)
