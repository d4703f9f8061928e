load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

larder_library(
    name = "testing",
    srcs = ["temp_folder.cc"],
    hdrs = [
        "child_process.h",
        "shared_models.h",
        "status_matchers.h",
        "temp_folder.h",
    ],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

larder_library(
    name = "fuzz",
    srcs = [
        "fuzz_mutator.cc",
        "fuzz_runner.cc",
    ],
    hdrs = [
        "fuzz.h",
        "fuzz_mutator.h",
        "fuzz_runner.h",
    ],
    separate_srcs = ["fuzz_main.cc"],
    deps = [
        "//base:file",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

# The sanitizer builds link it into every binary.
larder_library(
    name = "suppressions",
    testonly = False,
    srcs = ["suppressions.cc"],
    visibility = [
        "//:__subpackages__",
        "@bazel_tools//tools/cpp:__pkg__",
    ],
    alwayslink = True,
)

larder_test(
    name = "fuzz_test",
    size = "small",
    srcs = ["fuzz_test.cc"],
    deps = [
        ":fuzz",
        "@googletest//:gtest_main",
    ],
)

exports_files(["doc_example.sh"])
