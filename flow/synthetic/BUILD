load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "dlrm",
    srcs = [
        "dlrm.cc",
        "dlrm_graph.cc",
        "dlrm_graph.h",
        "dlrm_requests.cc",
    ],
    hdrs = [
        "dlrm.h",
        "dlrm_requests.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/graph/onnx:reader",
        "@abseil-cpp//absl/random:distributions",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "dlrm_files",
    srcs = ["dlrm_files.cc"],
    hdrs = ["dlrm_files.h"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":dlrm",
        "//base:status",
        "//flow/io/batches",
        "@abseil-cpp//absl/status",
    ],
)

larder_test(
    name = "dlrm_test",
    size = "small",
    srcs = ["dlrm_test.cc"],
    deps = [
        ":dlrm",
        "//base:file",
        "//base/testing",
        "//flow/io/batches/testing:samples",
        "//flow/reference:onnx_runtime",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "dlrm_shared_test",
    size = "small",
    srcs = ["dlrm_shared_test.cc"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        ":dlrm",
        "//base:file",
        "//base/testing",
        "//flow/graph/onnx:reader",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
