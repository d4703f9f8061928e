load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "tensor_matcher",
    srcs = ["tensor_matcher.cc"],
    hdrs = ["tensor_matcher.h"],
    visibility = [
        "//flow/serve:__pkg__",
        "//python:__subpackages__",
    ],
    deps = [
        "//flow:signature",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "scoring_job",
    srcs = [
        "score.cc",
        "scoring_job.cc",
    ],
    hdrs = [
        "score.h",
        "scoring_job.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":scoring_input",
        "//base:status",
        "//base:system",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/model",
        "//flow/model:options",
        "//flow/model:runtime",
        "//flow/model/config",
        "//flow/model/report",
        "//flow/model/report:fills",
        "//flow/model/service",
        "//flow/sched:pipeline_file",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

larder_library(
    name = "arrow_scorer",
    srcs = ["arrow_scorer.cc"],
    hdrs = ["arrow_scorer.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":scoring_input",
        ":scoring_job",
        "//base:status",
        "//flow/io/batches",
        "//flow/io/formats/arrow:data",
        "//flow/model",
        "//flow/model/report",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_library(
    name = "scoring_input",
    srcs = [
        "length_groups.cc",
        "pad_batch.cc",
        "pad_batch.h",
        "scoring_input.cc",
    ],
    hdrs = [
        "length_groups.h",
        "scoring_input.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools/bench/cached:__pkg__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base:system",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "//flow/model",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "scoring_job_test",
    size = "small",
    srcs = [
        "length_groups_test.cc",
        "scoring_job_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":scoring_job",
        "//base:file",
        "//base/testing",
        "//device:tensor",
        "//flow/graph/testing:model_file",
        "//flow/model/report",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)

larder_test(
    name = "arrow_scorer_test",
    size = "small",
    srcs = ["arrow_scorer_test.cc"],
    tags = ["asan"],
    deps = [
        ":arrow_scorer",
        "//base:status",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/io/batches/testing:arrow_samples",
        "//flow/model/service",
        "@googletest//:gtest_main",  # keep
    ],
)
