load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//flow/graph:__subpackages__"])

cc_library(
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
    deps = [
        "//base:status",
        "//device:kernel_spec",
        "//flow/graph:builder",
        "//flow/graph:ir",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
    ],
)
