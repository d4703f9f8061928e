load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

cc_library(
    name = "status_matchers",
    hdrs = ["status_matchers.h"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "temp_folder",
    srcs = ["temp_folder.cc"],
    hdrs = ["temp_folder.h"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "child_process",
    hdrs = ["child_process.h"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "shared_models",
    hdrs = ["shared_models.h"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "fuzz",
    hdrs = ["fuzz.h"],
)

cc_library(
    name = "fuzz_runner",
    srcs = [
        "fuzz_mutator.cc",
        "fuzz_runner.cc",
    ],
    hdrs = [
        "fuzz_mutator.h",
        "fuzz_runner.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "fuzz_main",
    srcs = ["fuzz_main.cc"],
    deps = [
        ":fuzz",
        ":fuzz_runner",
        "//base:file",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "fuzz_test",
    size = "small",
    srcs = ["fuzz_test.cc"],
    deps = [
        ":fuzz_runner",
        "@googletest//:gtest_main",
    ],
)

exports_files(["doc_example.sh"])

# The sanitizer builds link it into every binary.
cc_library(
    name = "suppressions",
    testonly = False,
    srcs = ["suppressions.cc"],
    linkopts = [
        "-Wl,--export-dynamic-symbol=__lsan_default_suppressions",
        "-Wl,--export-dynamic-symbol=__tsan_default_suppressions",
    ],
    visibility = [
        "//:__subpackages__",
        "@bazel_tools//tools/cpp:__pkg__",
    ],
    alwayslink = True,
)
