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
        "device_update.cc",
        "host_cache.cc",
        "mover.cc",
        "tier.cc",
    ],
    hdrs = [
        "batch.h",
        "budget.h",
        "device_update.h",
        "host_cache.h",
        "memory.h",
        "mover.h",
        "tier.h",
        "try_each.h",
    ],
    deps = [
        ":shelf",
        "//base:rounding",
        "//base:status",
        "//base:thread_pool",
        "//device:context",
        "//device:row_kernels",
        "//device:update_row",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "gradient_sums",
    srcs = ["gradient_sums.cc"],
    hdrs = ["gradient_sums.h"],
    # Vectorised, and with no fused multiply-add that would make the result depend on the target.
    copts = [
        "-ffp-contract=off",
        "-ftree-vectorize",
    ],
    deps = [
        ":hash",
        "//base:floats",
        "//base:status",
        "//ps:table",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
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
        "stepper.cc",
        "table_set.cc",
        "table_state.cc",
        "writable_rows.cc",
    ],
    hdrs = [
        "cache_state.h",
        "gate.h",
        "lease_state.h",
        "resident_rows.h",
        "source.h",
        "stepper.h",
        "table_set.h",
        "table_state.h",
        "writable_rows.h",
    ],
    deps = [
        ":gradient_sums",
        ":hash",
        ":row_values",
        ":tier",
        ":worker",
        "//base:rounding",
        "//base:status",
        "//base:thread_pool",
        "//device:context",
        "//device:row_kernels",
        "//device:update_row",
        "//ps:cache_size",
        "//ps:optimizer",
        "//ps:table",
        "//ps/store:row_store",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
