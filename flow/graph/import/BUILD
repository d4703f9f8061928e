load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "call",
    srcs = [
        "call.cc",
        "scope.cc",
        "subgraph.cc",
    ],
    hdrs = [
        "call.h",
        "scope.h",
        "subgraph.h",
    ],
    deps = [
        "//base:status",
        "//flow/graph:builder",
        "//flow/graph:evaluator",
        "//flow/graph/onnx:onnx_model",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "rules",
    srcs = [
        "activation_rules.cc",
        "einsum.cc",
        "einsum.h",
        "elementwise_rules.cc",
        "generator_rules.cc",
        "index_rules.cc",
        "layout_rules.cc",
        "normalization_rules.cc",
        "product_rules.cc",
        "reduction_rules.cc",
        "rule.h",
        "rule_table.cc",
        "sequence_rules.cc",
    ],
    hdrs = ["rule_table.h"],
    deps = [
        ":call",
        "//base:status",
        "//flow/graph:builder",
        "//flow/graph:symbols",
        "//flow/program:size_math",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "bag_loop",
    srcs = [
        "bag_body.cc",
        "bag_body.h",
        "bag_facts.h",
        "bag_loop.cc",
        "bag_steps.cc",
    ],
    hdrs = ["bag_loop.h"],
    # GCC takes the unused bytes of a nested variant for uninitialised reads.
    copts = ["-Wno-maybe-uninitialized"],
    deps = [
        ":call",
        ":rules",
        "//base:status",
        "//flow/graph:builder",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "import",
    srcs = [
        "delegator.cc",
        "delegator.h",
        "hoist_lookups.cc",
        "hoist_lookups.h",
        "import.cc",
        "input_shapes.cc",
        "input_shapes.h",
    ],
    hdrs = [
        "import.h",
        "mixed_graph.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        ":bag_loop",
        ":call",
        ":rules",
        "//base:status",
        "//flow:signature",
        "//flow/graph:builder",
        "//flow/graph:evaluator",
        "//flow/graph:ir",
        "//flow/graph:symbols",
        "//flow/graph/onnx:excerpt",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/passes",
        "//flow/program:value_type",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
