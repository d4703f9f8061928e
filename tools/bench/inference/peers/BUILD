load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//tools/bench:embed.bzl", "embedded_python")

SCRIPTS = [
    "larder_engine",
    "onnx_runtime_engine",
    "openvino_engine",
    "pytorch_engine",
    "worker",
]

[embedded_python(name = script) for script in SCRIPTS]

larder_library(
    name = "peers",
    srcs = ["peer_process.cc"] + [script + ".inc" for script in SCRIPTS],
    hdrs = ["peer_process.h"],
    visibility = ["//tools/bench/inference:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//tools/bench/harness",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "peer_process_test",
    size = "small",
    srcs = ["peer_process_test.cc"],
    data = ["@larder_peers//:bin/python3"],
    env = {"LARDER_PEERS_PYTHON": "$(rootpath @larder_peers//:bin/python3)"},
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        ":peers",
        "//base/testing",
        "//flow/reference:tolerance",
        "//flow/synthetic:dlrm",
        "@googletest//:gtest_main",
    ],
)
