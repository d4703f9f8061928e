load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "run_proto",
    src = "run.proto",
)

cc_library(
    name = "auc",
    srcs = ["auc.cc"],
    hdrs = ["auc.h"],
)

cc_library(
    name = "shuffle",
    srcs = [
        "row_codec.cc",
        "shuffle.cc",
    ],
    hdrs = [
        "row_codec.h",
        "shuffle.h",
    ],
    deps = [
        "//base:status",
        "//flow:signature",
        "//tools/batches:batch",
        "//tools/formats:number",
        "//tools/formats:text",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "labelled_input",
    srcs = ["labelled_input.cc"],
    hdrs = ["labelled_input.h"],
    deps = [
        ":shuffle",
        "//base:file",
        "//base:sha256",
        "//base:status",
        "//flow/model/train:trainer",
        "//tools/batches:batch",
        "//tools/batches:open",
        "//tools/cli:output",
        "//tools/formats:npy",
        "//tools/formats:number",
        "//tools/formats:text",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_library(
    name = "job",
    srcs = [
        "epochs.cc",
        "epochs.h",
        "job.cc",
        "run_folder.cc",
    ],
    hdrs = [
        "job.h",
        "run_folder.h",
    ],
    deps = [
        ":auc",
        ":labelled_input",
        ":run_proto",
        "//base:file",
        "//base:status",
        "//base:system",
        "//flow/model/config:find_config",
        "//flow/model/train:trainer",
        "//ps/store/rocksdb:folders",
        "//tools/batches:read_ahead",
        "//tools/cli:command",
        "//tools/cli:interrupts",
        "//tools/cli:output",
        "//tools/flags",
        "//tools/formats:text",
        "//tools/run:overwrite_check",
        "//tools/run:stats",
        "//tools/serve:model_files",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@protobuf",
    ],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":job",
        "//base:sizes",
        "//base:status",
        "//tools/cli:command",
        "//tools/cli:interrupts",
        "//tools/flags",
        "//tools/formats:text",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    alwayslink = True,
)

cc_test(
    name = "parts_test",
    size = "small",
    srcs = ["parts_test.cc"],
    copts = ["-O0"],
    tags = ["asan"],
    deps = [
        ":auc",
        ":shuffle",
        "//base/testing:status_matchers",
        "//tools/batches:text_source",
        "//tools/batches/testing:samples",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)

cc_binary(
    name = "signal_at_sync.so",
    testonly = True,
    srcs = ["signal_at_sync.cc"],
    linkshared = True,
)

cc_test(
    name = "train_test",
    srcs = ["train_test.cc"],
    copts = ["-O0"],
    data = glob(["testdata/**"]) + [
        ":signal_at_sync.so",
        "//tools:larder-train",
    ],
    deps = [
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/graph/testing:model_file",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/testing:changes",
        "//ps/testing:records",
        "//tools/batches/testing:samples",
        "//tools/cli:process",
        "//tools/run:stats",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)

[
    sh_test(
        name = name,
        size = "large",
        srcs = ["//tools/exports:exports_test.sh"],
        args = [
            "$(rootpath @larder_peers//:bin/python3)",
            "$(rootpath pytorch_test.py)",
            "$(rootpath //tools:larder-train)",
            "$(rootpath //tools:larder-run)",
        ] + cases,
        data = [
            "pytorch_test.py",
            "//tools:larder-run",
            "//tools:larder-train",
            "@larder_peers//:bin/python3",
        ],
        tags = [
            "manual",
            "shared",
        ],
    )
    for name, cases in {
        "end_to_end_test": ["EndToEnd"],
        "movielens_test": ["MovieLens"],
        "pytorch_test": [
            "Gradients",
            "Optimizers",
        ],
    }.items()
]
