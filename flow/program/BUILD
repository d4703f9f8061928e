load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "program",
    srcs = [
        "describe.cc",
        "kernel_codec.cc",
        "memory_plan.cc",
        "operands.cc",
        "program_signature.cc",
        "row_runs.cc",
        "sizes.cc",
        "tile_plan.cc",
        "tile_sizes.cc",
        "verify.cc",
        "work.cc",
    ],
    hdrs = [
        "describe.h",
        "kernel_codec.h",
        "memory_plan.h",
        "operands.h",
        "program_signature.h",
        "row_runs.h",
        "size_math.h",
        "sizes.h",
        "tile_plan.h",
        "tile_sizes.h",
        "value_type.h",
        "verify.h",
        "work.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools/bench/inference:__pkg__",
    ],
    deps = [
        ":program_proto",
        "//base:status",
        "//base/numbers",
        "//device:kernels",
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_proto(
    name = "program_proto",
    src = "program.proto",
    visibility = [
        "//flow:__subpackages__",
        "//tools/bench/inference:__pkg__",
    ],
)

cc_proto(
    name = "plan_proto",
    src = "plan.proto",
    visibility = ["//flow:__subpackages__"],
)

larder_test(
    name = "program_test",
    size = "small",
    srcs = [
        "program_test.cc",
        "row_runs_test.cc",
        "tile_sizes_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":program",
        "//base/testing",
        "//flow/program/testing",
        "@googletest//:gtest_main",
    ],
)
