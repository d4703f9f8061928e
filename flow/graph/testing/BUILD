load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "model_file",
    srcs = ["model_file.cc"],
    hdrs = ["model_file.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//device:tensor",
        "//flow/graph/onnx:reader",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@onnx",
    ],
)
