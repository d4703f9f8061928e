load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "inference",
    srcs = [
        "inference_suite.cc",
        "line_up.cc",
        "operation_count.cc",
        "scoreboard.cc",
    ],
    hdrs = [
        "inference_suite.h",
        "line_up.h",
        "operation_count.h",
        "scoreboard.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/graph:compile",
        "//flow/graph/onnx:reader",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/model:runtime",
        "//flow/program",
        "//flow/program:program_proto",
        "//flow/reference:onnx_runtime",
        "//flow/synthetic:dlrm",
        "//tools/bench:options",
        "//tools/bench/harness",
        "//tools/bench/inference/peers",
        "//tools/bench/serve:served_model",
        "//tools/bench/workloads",
        "//tools/cli",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "inference_test",
    size = "small",
    srcs = ["inference_test.cc"],
    deps = [
        ":inference",
        "//base/testing",
        "//flow/io/formats/npy",
        "//flow/synthetic:dlrm",
        "//tools/bench/workloads",
        "@googletest//:gtest_main",
    ],
)
