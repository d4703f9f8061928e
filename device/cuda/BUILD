load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load(":embed.bzl", "embed_files")

larder_library(
    name = "backend",
    srcs = [
        "backend.cc",
        "compute_kernels.cc",
        "compute_kernels.h",
        "function.cc",
        "function.h",
        "layout.cc",
        "layout.h",
        "row_kernels.cc",
        "row_kernels.h",
        "stream.cc",
        "stream.h",
    ],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":compiler",
        ":driver",
        "//base:status",
        "//device",
        "//device:context",
        "//device:kernels",
        "//device:tensor",
        "//device:update_row",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "driver",
    srcs = [
        "blas.cc",
        "driver.cc",
        "memory_pool.cc",
    ],
    hdrs = [
        "blas.h",
        "driver.h",
        "import.h",
        "memory_pool.h",
    ],
    visibility = ["//device/cuda/testing:__pkg__"],
    deps = [
        "//base:shared_library",
        "//base:status",
        "//base/numbers",
        "//device:context",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@cuda",
    ],
)

larder_library(
    name = "compiler",
    srcs = [
        "compiler.cc",
        "kernel_source.cc",
        ":kernel_headers",
    ],
    hdrs = [
        "compiler.h",
        "kernel_source.h",
        "kernels/arguments.h",
    ],
    visibility = ["//device/cuda/testing:__pkg__"],
    deps = [
        ":driver",
        "//base:status",
        "//cache/compile:compile_cache",
        "//cache/compile:entries",
        "//device:kernels",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@cuda",
    ],
)

embed_files(
    name = "kernel_headers",
    srcs = glob(["kernels/*"]),
)

larder_test(
    name = "backend_test",
    srcs = ["backend_test.cc"],
    data = ["//device/cuda/testing:doubles"],
    env = {"LD_LIBRARY_PATH": "device/cuda/testing/lib"},
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":backend",
        "//base:status",
        "//base/testing",
        "//device/cuda/testing:control",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "contract_test",
    size = "large",
    srcs = ["contract_test.cc"],
    data = ["//device/cuda/testing:doubles"],
    env = {"LD_LIBRARY_PATH": "device/cuda/testing/lib"},
    deps = [
        ":backend",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",  # keep
    ],
)

larder_test(
    name = "nvrtc_test",
    size = "large",
    srcs = ["nvrtc_test.cc"],
    data = [
        "@larder_nvrtc//:lib/libnvrtc.so.13",
        "@larder_nvrtc//:lib/libnvrtc-builtins.so.13.0",
    ],
    env = {"NVRTC": "$(rootpath @larder_nvrtc//:lib/libnvrtc.so.13)"},
    deps = [
        ":compiler",
        "//base/testing",
        "//device:kernels",
        "@googletest//:gtest_main",
    ],
)
