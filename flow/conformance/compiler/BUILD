load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "trial",
    testonly = True,
    srcs = [
        "graph_text.cc",
        "random_graph.cc",
        "seeds.cc",
        "trial.cc",
    ],
    hdrs = [
        "dice.h",
        "graph_text.h",
        "random_graph.h",
        "seeds.h",
        "trial.h",
    ],
    # Optimising it would take longer than all its runs.
    copts = ["-O0"],
    deps = [
        "//base:status",
        "//base/testing",
        "//device:tensor",
        "//device/sim:backend",
        "//flow/graph/testing:model_file",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/reference:onnx_runtime",
        "//flow/reference:tolerance",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

larder_test(
    name = "compiler_test",
    srcs = [
        "bag_loops_test.cc",
        "dense_tails_test.cc",
        "import_errors_test.cc",
        "independent_rows_test.cc",
        "input_shapes_test.cc",
        "lowering_test.cc",
        "operators_test.cc",
        "random_graphs_test.cc",
        "ranking_test.cc",
        "retrieval_test.cc",
        "row_wise_test.cc",
        "selection_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":trial",
        "//base/testing",
        "//flow:signature",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "layers_test",
    srcs = [
        "attention_test.cc",
        "fused_operators_test.cc",
        "indirect_tables_test.cc",
        "line_fusion_test.cc",
        "narrow_floats_test.cc",
        "quantization_test.cc",
        "recurrent_test.cc",
        "transposes_test.cc",
        "windows_test.cc",
    ],
    # Optimising it would take longer than all its runs.
    copts = ["-O0"],
    tags = ["asan"],
    deps = [
        ":trial",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@googletest//:gtest_main",
    ],
)
