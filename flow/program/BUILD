load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

package(default_visibility = ["//flow:__subpackages__"])

cc_proto(
    name = "program_proto",
    src = "program.proto",
)

cc_library(
    name = "size_math",
    hdrs = ["size_math.h"],
)

cc_library(
    name = "program",
    srcs = [
        "describe.cc",
        "kernel_codec.cc",
        "operands.cc",
        "program_signature.cc",
        "sizes.cc",
        "verify.cc",
    ],
    hdrs = [
        "describe.h",
        "kernel_codec.h",
        "operands.h",
        "program_signature.h",
        "sizes.h",
        "verify.h",
    ],
    deps = [
        ":program_proto",
        ":size_math",
        "//base:status",
        "//device:kernel_spec",
        "//device:row_kernels",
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

cc_library(
    name = "memory_plan",
    srcs = [
        "memory_plan.cc",
        "tile_plan.cc",
    ],
    hdrs = [
        "memory_plan.h",
        "tile_plan.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":program",
        ":program_proto",
        "//device:tensor",
    ],
)

cc_library(
    name = "executable",
    srcs = [
        "arena.h",
        "checked_lookup.cc",
        "checked_lookup.h",
        "executable.cc",
        "frame.cc",
        "frame.h",
        "initialize.cc",
        "initialize.h",
        "interpreter.cc",
        "interpreter.h",
        "lookup_stage.cc",
        "lookup_stage.h",
        "pooler.cc",
        "pooler.h",
        "scratch.cc",
        "scratch.h",
        "stage_share.cc",
        "stage_share.h",
        "tile_runner.cc",
        "tile_runner.h",
        "workspace.cc",
        "workspace.h",
    ],
    hdrs = [
        "executable.h",
        "machine.h",
        "row_source.h",
        "weight_reader.h",
    ],
    deps = [
        ":memory_plan",
        ":program",
        ":program_proto",
        "//base:rounding",
        "//base:sizes",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//base:trace",
        "//device",
        "//device:compute_kernels",
        "//device:context",
        "//device:kernel_spec",
        "//device:row_kernels",
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "program_test",
    size = "small",
    srcs = ["program_test.cc"],
    tags = ["asan"],
    deps = [
        ":memory_plan",
        ":program",
        ":size_math",
        "//base/testing:status_matchers",
        "//flow/program/testing:program_text",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "executable_test",
    size = "small",
    srcs = ["executable_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":executable",
        "//base/testing:status_matchers",
        "//device/cpu:backend",
        "//device/sim:backend",
        "//flow:signature",
        "//flow/program/testing:program_text",
        "//flow/program/testing:test_machine",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "program_fuzz",
    srcs = ["program_fuzz.cc"],
    deps = [
        ":program",
        "//base/testing:fuzz",
        "//device/cpu:backend",
        "//device/sim:backend",
        "//flow/program/testing:program_text",
        "//flow/program/testing:test_machine",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_library(
    name = "value_type",
    hdrs = ["value_type.h"],
    deps = [
        "//flow:signature",
    ],
)

cc_proto(
    name = "plan_proto",
    src = "plan.proto",
)
