load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "host_memory",
    srcs = ["host_memory.cc"],
    hdrs = ["host_memory.h"],
    visibility = ["//device:__subpackages__"],
    deps = [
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
    ],
)

cc_library(
    name = "simd",
    hdrs = ["simd_targets.h"],
    textual_hdrs = ["simd_inl.h"],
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
    visibility = ["//visibility:public"],
    deps = [
        ":parallel",
        ":simd",
        ":stream",
        "//base:thread_pool",
        "//device:row_kernels",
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
        "//device",
        "@abseil-cpp//absl/status",
    ],
)
