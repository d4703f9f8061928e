load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//flow/model:source_digest.bzl", "source_digest")
load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "checkpoint_proto",
    src = "checkpoint.proto",
)

cc_library(
    name = "weight_report",
    hdrs = ["weight_report.h"],
    deps = [
        "//device:tensor",
    ],
)

cc_library(
    name = "source_model",
    srcs = [
        "source_model.cc",
        "write_model.cc",
    ],
    hdrs = ["source_model.h"],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/graph/onnx:for_each_tensor",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:read_model",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@onnx",
        "@onnx//:onnx_proto",
    ],
)

cc_library(
    name = "parameters",
    srcs = [
        "normalizers.cc",
        "normalizers.h",
        "parameters.cc",
        "selection.cc",
    ],
    hdrs = [
        "parameters.h",
        "selection.h",
    ],
    deps = [
        ":source_model",
        ":weight_report",
        "//base:status",
        "//flow/graph/onnx:is_one_of",
        "//flow/graph/onnx:onnx_model",
        "//flow/model/config",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

source_digest(
    name = "gradient_digest",
    srcs = ["cached_training.cc"],
    of = ["//flow/graph/gradient:compile_training"],
    function = "larder::train::GradientBuild",
)

cc_library(
    name = "cached_training",
    srcs = [
        "cached_training.cc",
        ":gradient_digest",
    ],
    hdrs = ["cached_training.h"],
    deps = [
        "//base:status",
        "//cache/compile:compile_cache",
        "//flow/graph:compile",
        "//flow/graph/gradient:compile_training",
        "//flow/model:engine",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "floats",
    srcs = ["floats.cc"],
    hdrs = ["floats.h"],
    deps = [
        "//base:status",
        "//device",
        "//device:tensor",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "dense_weights",
    srcs = ["dense_weights.cc"],
    hdrs = ["dense_weights.h"],
    deps = [
        ":checkpoint_proto",
        ":floats",
        ":source_model",
        "//base:floats",
        "//base:status",
        "//device:update_row",
        "//flow/graph/gradient:ports_proto",
        "//flow/model:engine",
        "//ps:optimizer",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "tables",
    srcs = [
        "base_tables.cc",
        "overlay.cc",
        "padding_row.cc",
        "padding_row.h",
        "training_tables.cc",
    ],
    hdrs = [
        "base_tables.h",
        "overlay.h",
        "training_tables.h",
    ],
    deps = [
        ":floats",
        ":source_model",
        "//base:floats",
        "//base:status",
        "//flow/graph/gradient:compile_training",
        "//flow/graph/gradient:ports_proto",
        "//flow/model",
        "//flow/model:engine",
        "//flow/program:executable",
        "//flow/program:program_proto",
        "//ps:embeddings",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "//ps/store:writable_tables",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "trainer",
    srcs = [
        "plan.cc",
        "plan.h",
        "publisher.cc",
        "publisher.h",
        "trainer.cc",
    ],
    hdrs = ["trainer.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":cached_training",
        ":checkpoint_proto",
        ":dense_weights",
        ":parameters",
        ":source_model",
        ":tables",
        ":weight_report",
        "//base:file",
        "//base:sha256",
        "//base:status",
        "//device:tensor",
        "//flow/graph/gradient:compile_training",
        "//flow/graph/gradient:loss_kind",
        "//flow/graph/onnx:structure_digest",
        "//flow/model",
        "//flow/model:engine",
        "//flow/model:runtime",
        "//flow/model/config",
        "//flow/model/config:find_config",
        "//flow/model/config:stand_ins",
        "//flow/model/config:store_uri",
        "//flow/program",
        "//flow/program:executable",
        "//ps:optimizer",
        "//ps/store",
        "//ps/store/rocksdb:folders",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "trainer_fixture",
    testonly = True,
    srcs = ["trainer_fixture.cc"],
    hdrs = ["trainer_fixture.h"],
    copts = ["-O0"],
    deps = [
        ":trainer",
        "//device/sim:backend",
        "//flow/graph/onnx:read_model",
        "//flow/model/testing:model_fixture",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "gradients_test",
    srcs = ["gradients_test.cc"],
    copts = ["-O0"],
    deps = [
        ":trainer_fixture",
        "//base/testing:status_matchers",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)

cc_test(
    name = "trainer_test",
    srcs = [
        "parameters_test.cc",
        "publish_test.cc",
        "trainer_test.cc",
    ],
    copts = ["-O0"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":trainer",
        ":trainer_fixture",
        "//base:file",
        "//base/testing:status_matchers",
        "//device/sim:backend",
        "//flow/model:runtime",
        "//flow/testing:link",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/testing:map_store",
        "//ps/testing:records",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)
