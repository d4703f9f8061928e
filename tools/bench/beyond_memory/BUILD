load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "beyond_memory",
    srcs = [
        "beyond_memory_suite.cc",
        "cold_files.cc",
        "cold_files.h",
        "server_process.cc",
        "server_process.h",
        "timed_run.cc",
        "timed_run.h",
    ],
    hdrs = ["beyond_memory_suite.h"],
    data = ["//tools:larder-serve"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//device:tensor",
        "//flow:signature",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:reader",
        "//flow/io/formats:text",
        "//flow/model/hot_ids",
        "//flow/reference:onnx_runtime",
        "//flow/reference:tolerance",
        "//flow/serve/client:http_client",
        "//flow/serve/protocol",
        "//flow/synthetic:dlrm",
        "//ps/store:file_store",
        "//tools/bench/harness",
        "//tools/cli",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "beyond_memory_test",
    size = "small",
    srcs = ["beyond_memory_test.cc"],
    deps = [
        ":beyond_memory",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)
