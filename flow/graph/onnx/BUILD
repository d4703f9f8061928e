load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

package(default_visibility = ["//flow:__subpackages__"])

cc_library(
    name = "onnx_model",
    srcs = [
        "onnx_model.cc",
        "weight.cc",
    ],
    hdrs = [
        "onnx_model.h",
        "weight.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "for_each_tensor",
    hdrs = ["for_each_tensor.h"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@onnx//:onnx_proto",
    ],
)

cc_library(
    name = "is_one_of",
    hdrs = ["is_one_of.h"],
    deps = [
        ":onnx_model",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "declare",
    hdrs = ["declare.h"],
    visibility = ["//tools/synthetic:__pkg__"],
    deps = [
        "//flow:signature",
        "@onnx//:onnx_proto",
    ],
)

cc_library(
    name = "excerpt",
    srcs = ["excerpt.cc"],
    hdrs = ["excerpt.h"],
    deps = [
        ":for_each_tensor",
        ":onnx_model",
        "//base:status",
        "//flow/program:value_type",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@onnx//:onnx_proto",
    ],
)

cc_library(
    name = "read_model",
    srcs = [
        "convert.cc",
        "data_files.cc",
        "decode_tensor.cc",
        "definitions.cc",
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
        "decode_tensor.h",
        "definitions.h",
        "parse_model.h",
        "read_model.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools/serve:__pkg__",
    ],
    deps = [
        ":declare",
        ":for_each_tensor",
        ":onnx_model",
        "//base:file",
        "//base:sha1",
        "//base:status",
        "//flow:links",
        "//flow:signature",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onnx//:onnx_proto",
        "@protobuf",
    ],
)

cc_library(
    name = "structure_digest",
    srcs = ["structure_digest.cc"],
    hdrs = ["structure_digest.h"],
    deps = [
        ":onnx_model",
        "//base:sha256",
    ],
)

cc_test(
    name = "read_model_test",
    size = "small",
    srcs = [
        "files_test.cc",
        "reader_fixture.h",
        "structure_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":read_model",
        ":structure_digest",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/graph/testing:model_file",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@onnx//:onnx_proto",
    ],
)

cc_fuzz_test(
    name = "read_model_fuzz",
    srcs = ["read_model_fuzz.cc"],
    deps = [
        ":read_model",
        ":structure_digest",
        "//base:file",
        "//base/testing:fuzz",
        "//base/testing:temp_folder",
        "//flow/graph/testing:model_file",
        "@abseil-cpp//absl/log:check",
    ],
)
