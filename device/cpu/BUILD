load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "context",
    srcs = ["context.cc"],
    hdrs = ["context.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":host",
        "//base:system",
        "//device:context",
    ],
)

larder_library(
    name = "row_backend",
    srcs = ["row_backend.cc"],
    hdrs = ["row_backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        "//base:system",
        "//device",
        "//device/cpu/rows",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_backend",
        "//base:status",
        "//device",
        "//device/cpu/compute",
    ],
)

larder_library(
    name = "host",
    srcs = [
        "host_memory.cc",
        "stream.cc",
    ],
    hdrs = [
        "host_memory.h",
        "stream.h",
    ],
    visibility = ["//device:__subpackages__"],
    deps = [
        "//base/numbers",
        "//device:context",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "parallel",
    hdrs = [
        "parallel.h",
        "simd_targets.h",
    ],
    textual_hdrs = [
        "simd_inl.h",
        "simd_math_inl.h",
    ],
    visibility = ["//device/cpu:__subpackages__"],
    deps = [
        "//base:thread_pool",
        "@abseil-cpp//absl/status",
        "@highway//:hwy",
    ],
)

larder_test(
    name = "backend_test",
    srcs = ["backend_test.cc"],
    tags = ["asan"],
    deps = [
        ":backend",
        ":parallel",
        ":row_backend",
        "//base/testing",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",  # keep
        "@highway//:hwy",
    ],
)
