load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "host_memory",
    srcs = ["host_memory.cc"],
    hdrs = ["host_memory.h"],
    visibility = ["//device:__subpackages__"],
    deps = [
        "//base:rounding",
        "//device:context",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        "//device:context",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "context",
    srcs = ["context.cc"],
    hdrs = ["context.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":host_memory",
        ":stream",
        "//base:system",
        "//device:context",
    ],
)

cc_library(
    name = "parallel",
    hdrs = ["parallel.h"],
    deps = [
        "//base:thread_pool",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "simd",
    hdrs = ["simd_targets.h"],
    textual_hdrs = [
        "simd_inl.h",
        "simd_math_inl.h",
    ],
    deps = [
        "@highway//:hwy",
    ],
)

cc_library(
    name = "row_kernels",
    srcs = [
        "pooling.cc",
        "pooling.h",
        "row_kernels.cc",
    ],
    hdrs = ["row_kernels.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":parallel",
        ":simd",
        ":stream",
        "//base:thread_pool",
        "//device:row_kernels",
        "//device:update_row",
        "@abseil-cpp//absl/types:span",
        "@highway//:hwy",
    ],
)

cc_library(
    name = "row_backend",
    srcs = ["row_backend.cc"],
    hdrs = ["row_backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":row_kernels",
        "//base:system",
        "//device",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "kernel",
    hdrs = [
        "arithmetic.h",
        "kernel.h",
    ],
    deps = [
        ":stream",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "strided_copy",
    srcs = [
        "loop_nest.cc",
        "strided_copy.cc",
    ],
    hdrs = [
        "loop_nest.h",
        "strided_copy.h",
    ],
    deps = [
        ":kernel",
        ":parallel",
        "//base:rounding",
        "//base:thread_pool",
        "//device:kernel_spec",
        "//device:tensor",
    ],
)

cc_library(
    name = "map",
    srcs = [
        "cast_loops.cc",
        "float_loops.cc",
        "map.cc",
        "map_loops.h",
        "scalar_loops.cc",
    ],
    hdrs = ["map.h"],
    deps = [
        ":kernel",
        ":parallel",
        ":simd",
        ":strided_copy",
        "//base:status",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@highway//:hwy",
    ],
)

cc_library(
    name = "gather",
    srcs = ["gather.cc"],
    hdrs = ["gather.h"],
    deps = [
        ":kernel",
        ":parallel",
        ":strided_copy",
        "//base:status",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
    ],
)

cc_library(
    name = "reduce",
    srcs = [
        "float_lines.cc",
        "float_lines.h",
        "reduce.cc",
    ],
    hdrs = ["reduce.h"],
    deps = [
        ":kernel",
        ":parallel",
        ":simd",
        "//base:rounding",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
        "@abseil-cpp//absl/strings",
        "@highway//:hwy",
    ],
)

cc_library(
    name = "top_k",
    srcs = ["top_k.cc"],
    hdrs = ["top_k.h"],
    deps = [
        ":kernel",
        ":parallel",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
        "@abseil-cpp//absl/container:inlined_vector",
    ],
)

cc_library(
    name = "cumsum",
    srcs = ["cumsum.cc"],
    hdrs = ["cumsum.h"],
    deps = [
        ":kernel",
        ":parallel",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
    ],
)

cc_library(
    name = "scatter",
    srcs = ["scatter.cc"],
    hdrs = ["scatter.h"],
    deps = [
        ":kernel",
        ":parallel",
        ":strided_copy",
        "//base:status",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
    ],
)

cc_library(
    name = "gemm",
    srcs = ["gemm.cc"],
    hdrs = ["gemm.h"],
    deps = [
        ":simd",
        "@highway//:hwy",
    ],
)

cc_library(
    name = "matmul",
    srcs = ["matmul.cc"],
    hdrs = ["matmul.h"],
    deps = [
        ":gemm",
        ":kernel",
        ":parallel",
        "//base:rounding",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
    ],
)

cc_library(
    name = "dense",
    srcs = [
        "dense.cc",
        "onednn_matmul.cc",
        "onednn_matmul.h",
    ],
    hdrs = ["dense.h"],
    deps = [
        ":gemm",
        ":host_memory",
        ":kernel",
        ":parallel",
        "//base:rounding",
        "//base:status",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onednn",
    ],
)

cc_library(
    name = "compute_kernels",
    srcs = ["compute_kernels.cc"],
    hdrs = ["compute_kernels.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":cumsum",
        ":dense",
        ":gather",
        ":map",
        ":matmul",
        ":reduce",
        ":scatter",
        ":top_k",
        "//base:status",
        "//base:thread_pool",
        "//device:compute_kernels",
        "//device:kernel_spec",
    ],
)

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":compute_kernels",
        ":row_backend",
        "//base:status",
        "//device",
    ],
)

cc_test(
    name = "backend_test",
    srcs = ["backend_test.cc"],
    tags = ["asan"],
    deps = [
        ":backend",
        ":row_backend",
        ":simd",
        "//base/testing:status_matchers",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",  # keep
        "@highway//:hwy",
    ],
)

cc_library(
    name = "instruction_set",
    srcs = ["instruction_set.cc"],
    hdrs = ["instruction_set.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "@abseil-cpp//absl/status",
        "@highway//:hwy",
        "@onednn",
    ],
)
