load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "gradient",
    srcs = [
        "backward.cc",
        "backward.h",
        "compile_training.cc",
        "kernel_rules.cc",
        "layout_rules.cc",
        "lookup_rules.cc",
        "lookup_rules.h",
        "loss.cc",
        "loss.h",
        "map_rules.cc",
        "pairing.cc",
        "pairing.h",
        "rules.h",
        "sibling_products.cc",
        "sibling_products.h",
        "training_graph.cc",
        "training_graph.h",
    ],
    hdrs = [
        "compile_training.h",
        "task.h",
    ],
    visibility = ["//flow/model/train:__pkg__"],
    deps = [
        ":ports_proto",
        "//base:status",
        "//flow/graph:compile",
        "//flow/graph:ir",
        "//flow/graph/import",
        "//flow/graph/lowering",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/passes",
        "//flow/program",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_proto(
    name = "ports_proto",
    src = "ports.proto",
    visibility = ["//flow/model/train:__pkg__"],
)

larder_test(
    name = "training_mode_test",
    size = "small",
    srcs = ["training_mode_test.cc"],
    copts = ["-O0"],
    deps = [
        ":gradient",
        "//base/testing",
        "//device/cpu:backend",
        "//device/sim:backend",
        "//flow/graph:compile",
        "//flow/graph/import",
        "//flow/graph/onnx:reader",
        "//flow/graph/passes",
        "//flow/graph/testing:model_file",
        "//flow/program/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
