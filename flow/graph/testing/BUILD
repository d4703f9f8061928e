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

cc_library(
    name = "random_graph",
    srcs = ["random_graph.cc"],
    hdrs = ["random_graph.h"],
    # Optimising it would take longer than all its runs.
    copts = ["-O0"],
    deps = [
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "seeds",
    srcs = ["seeds.cc"],
    hdrs = ["seeds.h"],
    deps = [
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "trial",
    srcs = ["trial.cc"],
    hdrs = ["trial.h"],
    copts = ["-O0"],
    deps = [
        ":model_file",
        "//base:status",
        "//base/testing:temp_folder",
        "//device:tensor",
        "//device/sim:backend",
        "//flow/model",
        "//flow/model:runtime",
        "//tools/reference:onnx_runtime",
        "//tools/reference:tolerance",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
