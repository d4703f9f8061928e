load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "compile",
    srcs = ["compile.cc"],
    hdrs = ["compile.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools/bench/inference:__pkg__",
    ],
    deps = [
        ":ir",
        "//base:digest",
        "//base:status",
        "//flow/graph/import",
        "//flow/graph/lowering",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/passes",
        "//flow/graph/plan",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "ir",
    srcs = [
        "builder.cc",
        "dim.cc",
        "evaluator.cc",
        "fold.cc",
        "fold.h",
        "ir.cc",
        "layout_ops.cc",
        "math_ops.cc",
        "symbols.cc",
        "table_layout.cc",
        "table_rows.cc",
    ],
    hdrs = [
        "builder.h",
        "dim.h",
        "evaluator.h",
        "ir.h",
        "layout_ops.h",
        "math_ops.h",
        "symbols.h",
        "table_layout.h",
        "table_rows.h",
        "target.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:status",
        "//device:kernels",
        "//device:row_format",
        "//device:tensor",
        "//flow/program",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "dim_test",
    size = "small",
    srcs = ["dim_test.cc"],
    tags = ["asan"],
    deps = [
        ":ir",
        "//flow/program",
        "@googletest//:gtest_main",
    ],
)
