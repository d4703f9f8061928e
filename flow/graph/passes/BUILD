load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "passes",
    srcs = [
        "algebra/factors.cc",
        "algebra/factors.h",
        "algebra/hoist_broadcasts.cc",
        "algebra/merge_duplicates.cc",
        "algebra/merge_sibling_layers.cc",
        "algebra/push_slices_up.cc",
        "algebra/repeats.cc",
        "algebra/repeats.h",
        "algebra/split_products.cc",
        "fuse_dense_layers.cc",
        "fuse_maps.cc",
        "fuse_pooling.cc",
        "remove_dead_nodes.cc",
        "repeated_fields.cc",
        "rewriter.cc",
        "rewriter.h",
    ],
    hdrs = [
        "algebra/algebra.h",
        "passes.h",
        "repeated_fields.h",
    ],
    visibility = ["//flow/graph:__subpackages__"],
    deps = [
        "//base:status",
        "//device:kernels",
        "//device:tensor",
        "//flow/graph:ir",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)
