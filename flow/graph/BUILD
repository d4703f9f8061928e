load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//flow/graph:__subpackages__"])

cc_library(
    name = "dim",
    srcs = ["dim.cc"],
    hdrs = ["dim.h"],
    deps = [
        "//flow/program:size_math",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "symbols",
    srcs = ["symbols.cc"],
    hdrs = ["symbols.h"],
    deps = [
        ":dim",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "ir",
    srcs = ["ir.cc"],
    hdrs = ["ir.h"],
    deps = [
        ":dim",
        "//device:kernel_spec",
        "//device:row_kernels",
        "//device:tensor",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

cc_library(
    name = "builder",
    srcs = [
        "builder.cc",
        "layout_ops.cc",
        "math_ops.cc",
        "table_rows.cc",
    ],
    hdrs = [
        "builder.h",
        "layout_ops.h",
        "math_ops.h",
        "table_rows.h",
    ],
    deps = [
        ":ir",
        "//base:status",
        "//device:kernel_spec",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "evaluator",
    srcs = [
        "evaluator.cc",
        "fold.cc",
        "fold.h",
    ],
    hdrs = ["evaluator.h"],
    deps = [
        ":builder",
        ":ir",
        "//device:tensor",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "target",
    hdrs = ["target.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//device:kernel_spec",
    ],
)

cc_library(
    name = "table_layout",
    srcs = ["table_layout.cc"],
    hdrs = ["table_layout.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//flow/program",
        "//flow/program:program_proto",
    ],
)

cc_library(
    name = "lower",
    srcs = ["lower.cc"],
    hdrs = ["lower.h"],
    deps = [
        ":ir",
        ":table_layout",
        ":target",
        "//flow/graph/lowering:input_facts",
        "//flow/graph/lowering:lookup_origin",
        "//flow/graph/lowering:placement",
        "//flow/graph/lowering:program_writer",
        "//flow/graph/lowering:storage",
        "//flow/program",
        "//flow/program:program_proto",
    ],
)

cc_library(
    name = "compile",
    srcs = ["compile.cc"],
    hdrs = ["compile.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        ":evaluator",
        ":ir",
        ":lower",
        ":target",
        "//base:sha256",
        "//base:status",
        "//flow/graph/import",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/passes",
        "//flow/graph/plan:write_plan",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "compile_test",
    srcs = [
        "bag_loops_test.cc",
        "dim_test.cc",
        "import_errors_test.cc",
        "independent_rows_test.cc",
        "input_shapes_test.cc",
        "lowering_test.cc",
        "operators_test.cc",
        "random_graphs_test.cc",
        "row_wise_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":dim",
        "//base/testing:status_matchers",
        "//flow:signature",
        "//flow/graph/testing:random_graph",
        "//flow/graph/testing:seeds",
        "//flow/graph/testing:trial",
        "//flow/program:size_math",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
