load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "rocksdb",
    srcs = [
        "backend.cc",
        "rocksdb_tables.cc",
    ],
    hdrs = [
        "backend.h",
        "rocksdb_tables.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":folders",
        ":table_folder",
        "//base:file",
        "//base:status",
        "//ps/store:driver",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "//ps/store:writable_tables",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "folders",
    srcs = ["folders.cc"],
    hdrs = ["folders.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "table_folder",
    srcs = ["table_folder.cc"],
    hdrs = ["table_folder.h"],
    deps = [
        ":database",
        ":folders",
        "//base:file",
        "//base:status",
        "//ps/store:driver",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "database",
    srcs = [
        "database.cc",
        "written_filter.h",
    ],
    hdrs = ["database.h"],
    deps = [
        "//base:status",
        "//ps/internal:hash",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@rocksdb",
    ],
)

cc_test(
    name = "rocksdb_test",
    size = "small",
    srcs = ["rocksdb_test.cc"],
    tags = ["asan"],
    deps = [
        ":folders",
        ":rocksdb",
        "//base:file",
        "//base/testing:status_matchers",
        "//ps/store",
        "//ps/testing:changes",
        "//ps/testing:records",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@rocksdb",
    ],
)
