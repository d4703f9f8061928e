load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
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
        ":database",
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

larder_library(
    name = "database",
    srcs = [
        "database.cc",
        "table_folder.cc",
        "written_filter.h",
    ],
    hdrs = [
        "database.h",
        "numbered_name.h",
        "table_folder.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//ps/store:driver",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@rocksdb",
    ],
)

larder_test(
    name = "rocksdb_test",
    size = "small",
    srcs = ["rocksdb_test.cc"],
    tags = ["asan"],
    deps = [
        ":rocksdb",
        "//base:file",
        "//base/testing",
        "//ps/store",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@rocksdb",
    ],
)
