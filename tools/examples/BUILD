load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

cc_binary(
    name = "quickstart",
    srcs = ["quickstart.cc"],
    data = ["//tools:larder-run"],
    visibility = ["//tools/doc_commands:__pkg__"],
    deps = [
        "//base:file",
        "//base:sizes",
        "//base:status",
        "//tools/cli:command",
        "//tools/cli:process",
        "//tools/run:stats",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_test(
    name = "quickstart_test",
    size = "small",
    srcs = ["quickstart_test.cc"],
    data = [":quickstart"],
    deps = [
        "//base/testing:temp_folder",
        "//tools/cli:process",
        "@googletest//:gtest_main",
    ],
)
