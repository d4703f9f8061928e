load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//flow/model/compile:source_digest.bzl", "source_digest")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "trainer",
    srcs = [
        "cached_training.cc",
        "cached_training.h",
        "identity.cc",
        "identity.h",
        "plan.cc",
        "plan.h",
        "tables/base_tables.cc",
        "tables/base_tables.h",
        "tables/expired_ids.cc",
        "tables/expired_ids.h",
        "tables/overlay.cc",
        "tables/overlay.h",
        "tables/padding_row.cc",
        "tables/padding_row.h",
        "tables/publisher.cc",
        "tables/publisher.h",
        "tables/step_log.cc",
        "tables/step_log.h",
        "tables/stuck_at_zero.cc",
        "tables/stuck_at_zero.h",
        "tables/training_tables.cc",
        "tables/training_tables.h",
        "tables/updated_rows.cc",
        "tables/updated_rows.h",
        "tables/vocabulary.cc",
        "tables/vocabulary.h",
        "trainer.cc",
        "weights/dense_weights.cc",
        "weights/dense_weights.h",
        "weights/normalizers.cc",
        "weights/normalizers.h",
        "weights/parameters.cc",
        "weights/parameters.h",
        "weights/selection.cc",
        "weights/selection.h",
        ":gradient_digest",
    ],
    hdrs = [
        "trainer.h",
        "weight_report.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":checkpoint_proto",
        ":source_model",
        "//base:digest",
        "//base:file",
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//cache/compile:compile_cache",
        "//device:kernels",
        "//device:tensor",
        "//device:update_row",
        "//flow/graph:compile",
        "//flow/graph/gradient",
        "//flow/graph/gradient:ports_proto",
        "//flow/graph/import",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:reader",
        "//flow/model",
        "//flow/model:engine",
        "//flow/model:runtime",
        "//flow/model/compile",
        "//flow/model/config",
        "//flow/model/tables",
        "//flow/program",
        "//flow/program:program_proto",
        "//flow/program/executor",
        "//ps:embeddings",
        "//ps:table",
        "//ps/store",
        "//ps/store:converted_store",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "//ps/store:writable_tables",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

# The only part of training that handles ONNX's own messages.
larder_library(
    name = "source_model",
    srcs = ["weights/source_model.cc"],
    hdrs = ["weights/source_model.h"],
    deps = [
        "//base:file",
        "//base:status",
        "//base:thread_pool",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:reader",
        "//flow/graph/onnx:writer",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_proto(
    name = "checkpoint_proto",
    src = "checkpoint.proto",
)

larder_library(
    name = "trainer_fixture",
    testonly = True,
    srcs = ["trainer_fixture.cc"],
    hdrs = ["trainer_fixture.h"],
    copts = ["-O0"],
    deps = [
        ":trainer",
        "//device/sim:backend",
        "//flow/graph/onnx:reader",
        "//flow/model/testing",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

# Part of the compile key of training programs, beside //flow/model/compile:compiler_digest.
source_digest(
    name = "gradient_digest",
    srcs = ["cached_training.cc"],
    of = ["//flow/graph/gradient"],
    function = "larder::train::GradientBuild",
)

larder_test(
    name = "gradients_test",
    srcs = ["gradients_test.cc"],
    copts = ["-O0"],
    deps = [
        ":trainer_fixture",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)

larder_test(
    name = "trainer_test",
    srcs = [
        "tables/publish_test.cc",
        "tables/vocabulary_test.cc",
        "trainer_test.cc",
        "weights/parameters_test.cc",
    ],
    copts = ["-O0"],
    data = glob(["tables/testdata/**"]),
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":trainer",
        ":trainer_fixture",
        "//base:file",
        "//base/testing",
        "//device/sim:backend",
        "//flow/model:runtime",
        "//flow/testing:link",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/testing:rows",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)
