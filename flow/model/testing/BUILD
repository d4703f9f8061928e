load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
)

cc_library(
    name = "model_fixture",
    srcs = ["model_fixture.cc"],
    hdrs = ["model_fixture.h"],
    deps = [
        "//base/testing:temp_folder",
        "//device:tensor",
        "//device/sim:backend",
        "//flow/graph/testing:model_file",
        "//flow/model",
        "//flow/model:runtime",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "four_tables",
    hdrs = ["four_tables.h"],
    deps = [
        ":model_fixture",
        "@googletest//:gtest",
    ],
)
