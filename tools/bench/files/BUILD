load("//base/build_defs:cc.bzl", "larder_library")
load("//tools/bench:embed.bzl", "embedded_python")

larder_library(
    name = "files",
    srcs = [
        "files_suite.cc",
        "onnx_runtime_job.inc",
        "whole_job_suite.cc",
    ],
    hdrs = ["files_suite.h"],
    data = ["//tools:larder-run"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base:thread_pool",
        "//device/cpu:backend",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/model/report",
        "//flow/model/score:scoring_job",
        "//flow/reference:tolerance",
        "//flow/synthetic:dlrm",
        "//flow/synthetic:dlrm_files",
        "//tools/bench:options",
        "//tools/bench/harness",
        "//tools/bench/workloads",
        "//tools/cli",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

embedded_python(
    name = "onnx_runtime_job",
)
