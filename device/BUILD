load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "tensor",
    srcs = [
        "dtype.cc",
        "tensor.cc",
    ],
    hdrs = [
        "dtype.h",
        "precision.h",
        "tensor.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "row_format",
    srcs = [
        "float_conversion.cc",
        "row_format.cc",
    ],
    hdrs = [
        "float_conversion.h",
        "row_format.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":tensor",
        "//base/numbers",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "context",
    hdrs = ["context.h"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":kernels",
        "//base:status",
        "//base:thread_pool",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "update_row",
    srcs = ["update_row.cc"],
    hdrs = ["update_row.h"],
    # Vectorised, and with no fused multiply-add that would make the result depend on the target.
    copts = [
        "-ffp-contract=off",
        "-fno-math-errno",
        "-ftree-vectorize",
    ],
    visibility = ["//:__subpackages__"],
    deps = [":kernels"],
)

larder_library(
    name = "kernels",
    srcs = [
        "kernel_check.cc",
        "kernel_spec.cc",
    ],
    hdrs = [
        "compute_kernels.h",
        "kernel_check.h",
        "kernel_spec.h",
        "row_kernels.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        ":context",
        ":row_format",
        ":tensor",
        "//base:status",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "pooler",
    srcs = ["pooler.cc"],
    hdrs = [
        "arena.h",
        "pooler.h",
    ],
    visibility = [
        "//flow/program/executor:__pkg__",
        "//ps:__pkg__",
    ],
    deps = [
        ":context",
        ":kernels",
        "//base:status",
        "//base:trace",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "updater",
    srcs = ["updater.cc"],
    hdrs = ["updater.h"],
    visibility = ["//ps/internal/tables:__pkg__"],
    deps = [
        ":context",
        ":kernels",
        ":pooler",
        ":update_row",
        "//base:status",
        "//base/numbers",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "tensor_test",
    size = "small",
    srcs = ["tensor_test.cc"],
    tags = ["asan"],
    deps = [
        ":tensor",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "row_format_test",
    size = "small",
    srcs = ["row_format_test.cc"],
    tags = ["asan"],
    deps = [
        ":row_format",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "kernel_check_test",
    size = "small",
    srcs = ["kernel_check_test.cc"],
    deps = [
        ":kernels",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "device_test",
    size = "small",
    srcs = ["device_test.cc"],
    deps = [
        ":device",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
