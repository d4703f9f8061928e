load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//flow/graph:__subpackages__"])

cc_library(
    name = "write_plan",
    srcs = [
        "foreign_axes.cc",
        "foreign_axes.h",
        "split.cc",
        "split.h",
        "whole_graph.cc",
        "whole_graph.h",
        "write_plan.cc",
    ],
    hdrs = ["write_plan.h"],
    deps = [
        "//base:status",
        "//flow/graph:ir",
        "//flow/graph:symbols",
        "//flow/graph:table_layout",
        "//flow/graph/import",
        "//flow/graph/lowering:input_facts",
        "//flow/graph/onnx:excerpt",
        "//flow/graph/onnx:is_one_of",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/passes",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
