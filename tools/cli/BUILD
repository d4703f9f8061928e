load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//tools:__subpackages__"])

exports_files(
    ["version.h"],
    visibility = ["//tools/bundle:__pkg__"],
)

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    implementation_deps = [
        ":group_flag",
        ":version",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//tools/formats:text",
        "@abseil-cpp//absl/flags:reflection",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "group_flag",
    hdrs = ["group_flag.h"],
)

cc_library(
    name = "version",
    hdrs = ["version.h"],
)

cc_library(
    name = "interrupts",
    srcs = ["interrupts.cc"],
    hdrs = ["interrupts.h"],
)

cc_library(
    name = "output",
    srcs = [
        "progress.cc",
        "text_table.cc",
    ],
    hdrs = [
        "progress.h",
        "text_table.h",
    ],
    deps = [
        "//tools/formats:text",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "process",
    srcs = [
        "process.cc",
        "work_folder.cc",
    ],
    hdrs = [
        "process.h",
        "work_folder.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "cli_test",
    size = "small",
    srcs = ["cli_test.cc"],
    deps = [
        ":command",
        ":output",
        ":process",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/flags:flag",
        "@googletest//:gtest_main",
    ],
)
