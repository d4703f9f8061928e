load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "passes",
    srcs = [
        "fuse_dense_layers.cc",
        "fuse_maps.cc",
        "fuse_pooling.cc",
        "remove_dead_nodes.cc",
        "rewriter.cc",
        "rewriter.h",
    ],
    hdrs = ["passes.h"],
    visibility = ["//flow/graph:__subpackages__"],
    deps = [
        "//base:status",
        "//device:kernels",
        "//flow/graph:ir",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
    ],
)
