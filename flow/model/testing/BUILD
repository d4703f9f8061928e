load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "testing",
    srcs = ["model_fixture.cc"],
    hdrs = [
        "four_tables.h",
        "model_fixture.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools/ctl:__pkg__",
    ],
    deps = [
        "//base/testing",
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
