load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "cli",
    srcs = [
        "command.cc",
        "interrupts.cc",
        "process.cc",
        "progress.cc",
        "stop_signals.cc",
    ],
    hdrs = [
        "command.h",
        "group_flag.h",
        "interrupts.h",
        "process.h",
        "progress.h",
        "repeated_flag.h",
        "stop_signals.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base:system",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/flags:reflection",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

exports_files(
    ["version.h"],
    visibility = ["//tools/dev/bundle:__pkg__"],
)

larder_test(
    name = "cli_test",
    size = "small",
    srcs = ["cli_test.cc"],
    deps = [
        ":cli",
        "//base:file",
        "//base/testing",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/flags:flag",
        "@googletest//:gtest_main",
    ],
)
