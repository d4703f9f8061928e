load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

larder_library(
    name = "tables",
    srcs = [
        "bound_table.cc",
        "cached_tables.cc",
        "fingerprint.cc",
        "ownership.cc",
        "row_origin.cc",
        "table_binding.cc",
        "tables.cc",
        "tied_copies.cc",
        "traced_store.h",
    ],
    hdrs = [
        "bound_table.h",
        "cached_tables.h",
        "fingerprint.h",
        "ownership.h",
        "row_origin.h",
        "table_binding.h",
        "tables.h",
        "tied_copies.h",
    ],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        "//base:digest",
        "//base:file",
        "//base:status",
        "//base:trace",
        "//base/concurrency",
        "//cache/compile:compile_cache",
        "//flow:signature",
        "//flow/graph/onnx:onnx_model",
        "//flow/model",
        "//flow/model:engine",
        "//flow/model:options",
        "//flow/model/config",
        "//flow/program",
        "//flow/program:program_proto",
        "//flow/program/executor",
        "//ps:row_cache",
        "//ps:table",
        "//ps/store",
        "//ps/store:driver",
        "//ps/store:file_store",
        "//ps/store:memory_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "vendor_groups_test",
    srcs = ["vendor_groups_test.cc"],
    data = FAKE_ACL_DATA + ["//device/cuda/testing:doubles"],
    env = {"LD_LIBRARY_PATH": FAKE_ACL_ENV["LD_LIBRARY_PATH"] + ":device/cuda/testing/lib"},
    deps = [
        "//device/ascend:backend",
        "//device/cuda:backend",
        "//flow/model/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "group_test",
    size = "small",
    srcs = ["group_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        "//base/testing",
        "//device/sim:backend",
        "//flow/model/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "stored_tables_test",
    size = "small",
    srcs = [
        "live_tables_test.cc",
        "stored_tables_test.cc",
        "tied_tables_test.cc",
    ],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":tables",
        "//base/testing",
        "//flow/model:runtime",
        "//flow/model/testing",
        "//ps/store",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
