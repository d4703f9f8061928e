load("//base/build_defs:cc.bzl", "larder_library")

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
    hdrs = ["fuzz.h"],
)

larder_library(
    name = "fuzz_replay",
    srcs = ["fuzz_replay.cc"],
    deps = [
        ":fuzz",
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

exports_files(["doc_example.sh"])
