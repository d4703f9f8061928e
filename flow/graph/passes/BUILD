load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "passes",
    srcs = [
        "fuse_dense_layers.cc",
        "fuse_maps.cc",
        "fuse_pooling.cc",
        "memory_order.cc",
        "memory_order.h",
        "remove_dead_nodes.cc",
        "rewriter.cc",
        "rewriter.h",
        "sink_transposes.cc",
        "trim_recurrent_layers.cc",
    ],
    hdrs = ["passes.h"],
    visibility = ["//flow/graph:__subpackages__"],
    deps = [
        "//base:status",
        "//device:kernels",
        "//flow/graph:ir",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)
