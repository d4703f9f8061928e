load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "rows",
    srcs = [
        "pooling.h",
        "row_decoders_inl.h",
        "row_kernels.cc",
    ],
    hdrs = ["row_kernels.h"],
    separate_srcs = ["pooling.cc"],
    visibility = [
        "//device/cpu:__pkg__",
        "//ps:__pkg__",
    ],
    deps = [
        "//base:thread_pool",
        "//device:kernels",
        "//device:row_format",
        "//device:update_row",
        "//device/cpu:host",
        "//device/cpu:parallel",
        "@abseil-cpp//absl/types:span",
        "@highway//:hwy",
    ],
)
