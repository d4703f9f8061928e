load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "plan",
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
    visibility = ["//flow/graph:__pkg__"],
    deps = [
        "//base:status",
        "//flow/graph:ir",
        "//flow/graph/import",
        "//flow/graph/lowering",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:reader",
        "//flow/graph/passes",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
