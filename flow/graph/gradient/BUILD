load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:proto.bzl", "cc_proto")

cc_library(
    name = "loss_kind",
    hdrs = ["loss_kind.h"],
    visibility = ["//flow:__subpackages__"],
)

cc_proto(
    name = "ports_proto",
    src = "ports.proto",
    visibility = ["//flow:__subpackages__"],
)

cc_library(
    name = "rules",
    srcs = [
        "kernel_rules.cc",
        "layout_rules.cc",
        "lookup_rules.cc",
        "map_rules.cc",
        "window.cc",
    ],
    hdrs = [
        "lookup_rules.h",
        "rules.h",
        "window.h",
    ],
    deps = [
        "//flow/graph:builder",
        "//flow/graph/lowering:layout",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "backward",
    srcs = ["backward.cc"],
    hdrs = ["backward.h"],
    deps = [
        ":rules",
        "//base:status",
        "//flow/graph:builder",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "loss",
    srcs = ["loss.cc"],
    hdrs = ["loss.h"],
    deps = [
        ":loss_kind",
        ":rules",
        "//flow/graph:builder",
    ],
)

cc_library(
    name = "compile_training",
    srcs = ["compile_training.cc"],
    hdrs = ["compile_training.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        ":backward",
        ":loss",
        ":loss_kind",
        ":ports_proto",
        ":rules",
        "//base:status",
        "//flow/graph:compile",
        "//flow/graph:target",
        "//flow/graph/import",
        "//flow/graph/lowering:input_facts",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/passes",
        "//flow/program",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
