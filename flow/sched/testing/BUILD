load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "toys",
    testonly = True,
    srcs = ["toys.cc"],
    hdrs = ["toys.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:status",
        "//device:tensor",
        "//flow/sched:pipeline",
        "//flow/sched/plugin:function_loader",
        "@abseil-cpp//absl/types:span",
    ],
)
