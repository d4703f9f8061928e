load("//base/build_defs:cc.bzl", "larder_binary", "larder_test")

larder_binary(
    name = "quickstart",
    srcs = ["quickstart.cc"],
    data = ["//tools:larder-run"],
    visibility = ["//tools/dev/doc_commands:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//flow/model/report",
        "//flow/synthetic:dlrm",
        "//flow/synthetic:dlrm_files",
        "//tools/cli",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

larder_test(
    name = "quickstart_test",
    size = "small",
    srcs = ["quickstart_test.cc"],
    data = [":quickstart"],
    deps = [
        "//base/testing",
        "//tools/cli",
        "@googletest//:gtest_main",
    ],
)
