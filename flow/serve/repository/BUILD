load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "repository",
    srcs = [
        "file_stamps.cc",
        "hot_id_files.cc",
        "model_files.cc",
        "repository.cc",
        "version_chooser.cc",
        "version_pin.cc",
        "version_policy.cc",
        "warm_starts.cc",
        "warm_up.cc",
        "warm_up.h",
    ],
    hdrs = [
        "file_stamps.h",
        "hot_id_files.h",
        "model_files.h",
        "repository.h",
        "version_chooser.h",
        "version_pin.h",
        "version_policy.h",
        "warm_starts.h",
    ],
    visibility = ["//flow/serve:__pkg__"],
    deps = [
        ":triton_config_proto",
        "//base:file",
        "//base:status",
        "//flow:links",
        "//flow:text_format",
        "//flow/graph/onnx:reader",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/io/formats/json",
        "//flow/model",
        "//flow/model/config",
        "//flow/model/hot_ids",
        "//flow/model/score:scoring_input",
        "//flow/model/service",
        "//flow/model/service:model_paths",
        "//flow/sched:pipeline_file",
        "//flow/serve/protocol",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_proto(
    name = "triton_config_proto",
    src = "triton_config.proto",
)

larder_test(
    name = "repository_test",
    size = "small",
    srcs = [
        "repository_test.cc",
        "versions_test.cc",
        "warm_starts_test.cc",
    ],
    data = glob(["testdata/*"]),
    tags = ["tsan"],
    deps = [
        ":repository",
        "//base:file",
        "//base:status",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/model/service:model_paths",
        "//flow/serve:server_state",
        "//flow/serve/testing:models",
        "//flow/testing:link",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
