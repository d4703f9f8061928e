load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "training_job",
    srcs = [
        "auc.cc",
        "epochs.cc",
        "epochs.h",
        "label_columns.cc",
        "labelled_input.cc",
        "metrics.cc",
        "row_codec.cc",
        "run_folder.cc",
        "run_folder.h",
        "shuffle.cc",
        "steps.cc",
        "training_flags.cc",
        "training_job.cc",
        "training_session.cc",
    ],
    hdrs = [
        "auc.h",
        "label_columns.h",
        "labelled_input.h",
        "metrics.h",
        "row_codec.h",
        "shuffle.h",
        "steps.h",
        "training_flags.h",
        "training_job.h",
        "training_session.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":run_proto",
        "//base:digest",
        "//base:file",
        "//base:status",
        "//base:system",
        "//base/numbers",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "//flow/model",
        "//flow/model/config",
        "//flow/model/report",
        "//flow/model/report:fills",
        "//flow/model/service:model_paths",
        "//flow/model/train:trainer",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@protobuf",
    ],
)

cc_proto(
    name = "run_proto",
    src = "run.proto",
)

larder_test(
    name = "job_test",
    size = "small",
    srcs = [
        "job_test.cc",
        "training_job_test.cc",
    ],
    copts = ["-O0"],
    tags = ["asan"],
    deps = [
        ":training_job",
        "//base:file",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/io/batches",
        "//flow/io/batches/testing:samples",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)
