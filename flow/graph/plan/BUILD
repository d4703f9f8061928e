load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//flow/graph:__subpackages__"])

cc_library(
    name = "write_plan",
    srcs = [
        "split.cc",
        "split.h",
        "write_plan.cc",
    ],
    hdrs = ["write_plan.h"],
    deps = [
        "//base:status",
        "//flow/graph:ir",
        "//flow/graph:symbols",
        "//flow/graph:table_layout",
        "//flow/graph/import",
        "//flow/graph/onnx:excerpt",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
