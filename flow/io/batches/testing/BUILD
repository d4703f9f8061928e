load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "samples",
    testonly = True,
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "arrow_samples",
    testonly = True,
    srcs = ["arrow_samples.cc"],
    hdrs = ["arrow_samples.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//device:tensor",
        "//flow/io/batches",
        "//flow/io/formats/arrow",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)
