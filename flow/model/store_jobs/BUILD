load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "store_jobs",
    srcs = [
        "drop.cc",
        "export_generation.cc",
        "generation_text.cc",
        "lazy_store.cc",
        "publish.cc",
        "reader_warnings.cc",
        "reader_warnings.h",
    ],
    hdrs = [
        "drop.h",
        "export_generation.h",
        "generation_text.h",
        "lazy_store.h",
        "publish.h",
        "store_progress.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//flow/io/formats:text",
        "//flow/io/row_files",
        "//flow/model:runtime",
        "//ps/store",
        "//ps/store:driver",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "model_folder",
    srcs = ["model_folder.cc"],
    hdrs = ["model_folder.h"],
    visibility = ["//python:__subpackages__"],
    deps = [
        ":store_jobs",
        "//base:file",
        "//base:status",
        "//flow/model:runtime",
        "//flow/model/config",
        "//ps/store",
        "//ps/store:driver",
        "//ps/store:row_store",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "store_jobs_test",
    size = "small",
    srcs = ["store_jobs_test.cc"],
    tags = ["asan"],
    deps = [
        ":model_folder",
        ":store_jobs",
        "//base:file",
        "//base/testing",
        "//flow/model/testing",
        "//ps/store/rocksdb",
        "//ps/testing:rows",
        "@googletest//:gtest_main",
    ],
)
