load("//base/build_defs:cc.bzl", "larder_test")

larder_test(
    name = "fallback_test",
    size = "small",
    srcs = [
        "fallback_test.cc",
        "native_operators_test.cc",
    ],
    data = ["//docs:reference/fallback.md"],
    tags = ["asan"],
    deps = [
        "//base:file",
        "//base/testing",
        "//flow/graph/import",
        "//flow/model/testing",
        "//flow/reference:onnx_runtime",
        "//flow/reference:tolerance",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "onnx_node_test",
    srcs = [
        "node_case.cc",
        "node_case.h",
        "onnx_node_test.cc",
    ],
    data = [
        "node_exclusions.txt",
        "//docs:reference/fallback.md",
        "@larder_peers//:bin/python3",
    ],
    env = {"LARDER_PEERS_PYTHON": "$(rootpath @larder_peers//:bin/python3)"},
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base/testing",
        "//device:tensor",
        "//flow/graph/import",
        "//flow/graph/onnx:reader",
        "//flow/model:runtime",
        "//flow/reference:onnx_runtime",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest_main",
    ],
)
