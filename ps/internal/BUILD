load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//ps:__subpackages__"])

cc_library(
    name = "hash",
    hdrs = ["hash.h"],
)

cc_library(
    name = "row_values",
    hdrs = ["row_values.h"],
    deps = [
        "//device:tensor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "shelf",
    srcs = [
        "s3_fifo.cc",
        "shelf.cc",
    ],
    hdrs = [
        "flat_array.h",
        "s3_fifo.h",
        "shelf.h",
        "slot_index.h",
    ],
    visibility = [
        "//ps:__subpackages__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        ":hash",
        "//device:context",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_library(
    name = "tier",
    srcs = [
        "batch.cc",
        "budget.cc",
        "host_cache.cc",
        "mover.cc",
        "tier.cc",
    ],
    hdrs = [
        "batch.h",
        "budget.h",
        "host_cache.h",
        "memory.h",
        "mover.h",
        "tier.h",
    ],
    deps = [
        ":shelf",
        "//base:status",
        "//base:thread_pool",
        "//device:context",
        "//device:row_kernels",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
)

cc_library(
    name = "cache_state",
    srcs = [
        "cache_state.cc",
        "lease_state.cc",
        "resident_rows.cc",
        "source.cc",
        "table_state.cc",
    ],
    hdrs = [
        "cache_state.h",
        "gate.h",
        "lease_state.h",
        "resident_rows.h",
        "source.h",
        "table_state.h",
    ],
    deps = [
        ":hash",
        ":row_values",
        ":tier",
        ":worker",
        "//base:status",
        "//base:thread_pool",
        "//device:context",
        "//device:row_kernels",
        "//ps:cache_size",
        "//ps:table",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
