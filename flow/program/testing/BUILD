load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "testing",
    srcs = [
        "program_text.cc",
        "test_machine.cc",
    ],
    hdrs = [
        "examples.h",
        "program_text.h",
        "test_machine.h",
    ],
    visibility = [
        "//flow/graph/gradient:__pkg__",
        "//flow/program:__subpackages__",
    ],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//device",
        "//device:kernels",
        "//device:tensor",
        "//device/cpu:backend",
        "//flow/program:program_proto",
        "//flow/program/executor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)
