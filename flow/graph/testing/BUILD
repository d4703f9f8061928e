load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
)

cc_library(
    name = "model_file",
    srcs = ["model_file.cc"],
    hdrs = ["model_file.h"],
    deps = [
        "//base:file",
        "//device:tensor",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@onnx",
    ],
)
