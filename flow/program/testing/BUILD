load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = ["//flow/program:__pkg__"],
)

cc_library(
    name = "program_text",
    srcs = ["program_text.cc"],
    hdrs = [
        "examples.h",
        "program_text.h",
    ],
    deps = [
        "//device:kernel_spec",
        "//device:tensor",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)

cc_library(
    name = "test_machine",
    srcs = ["test_machine.cc"],
    hdrs = ["test_machine.h"],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//device",
        "//device/cpu:backend",
        "//flow/program:executable",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
    ],
)
