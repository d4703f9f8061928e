load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "onnx_model",
    srcs = [
        "onnx_model.cc",
        "quantized_rows.cc",
        "structure_digest.cc",
        "weight.cc",
    ],
    hdrs = [
        "is_one_of.h",
        "onnx_model.h",
        "quantized_rows.h",
        "structure_digest.h",
        "weight.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools/bench/beyond_memory:__pkg__",
    ],
    deps = [
        "//base:digest",
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//device:row_format",
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "reader",
    srcs = [
        "convert.cc",
        "data_files.cc",
        "decode_tensor.cc",
        "definitions.cc",
        "excerpt.cc",
        "list_attribute.cc",
        "metadata.cc",
        "parse_model.cc",
        "read_model.cc",
        "skeleton.cc",
        "skeleton.h",
        "sort_graph.cc",
        "sort_graph.h",
    ],
    hdrs = [
        "convert.h",
        "data_files.h",
        "declare.h",
        "decode_tensor.h",
        "definitions.h",
        "excerpt.h",
        "for_each_tensor.h",
        "list_attribute.h",
        "messages.h",
        "metadata.h",
        "parse_model.h",
        "read_model.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = [
        ":onnx_model",
        "//base:digest",
        "//base:file",
        "//base:status",
        "//flow:links",
        "//flow:signature",
        "//flow/program",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onnx//:onnx_proto",
        "@protobuf",
    ],
)

larder_library(
    name = "writer",
    srcs = ["model_writer.cc"],
    hdrs = ["model_writer.h"],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        ":onnx_model",
        ":reader",
        "//base:file",
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "read_model_test",
    size = "small",
    srcs = [
        "files_test.cc",
        "reader_fixture.h",
        "structure_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":onnx_model",
        ":reader",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "read_model_fuzz",
    srcs = ["read_model_fuzz.cc"],
    deps = [
        ":onnx_model",
        ":reader",
        "//base:file",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "@abseil-cpp//absl/log:check",
    ],
)
