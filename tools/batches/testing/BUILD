load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "samples",
    testonly = True,
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//tools/batches:batch",
        "//tools/formats:npy",
        "//tools/formats:number",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
