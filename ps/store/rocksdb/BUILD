load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "rocksdb",
    srcs = [
        "backend.cc",
        "format1.cc",
        "format1.h",
        "numbered_name.h",
        "published_folder.cc",
        "published_folder.h",
        "rocksdb_tables.cc",
        "table_folder.cc",
        "table_folder.h",
    ],
    hdrs = [
        "backend.h",
        "rocksdb_tables.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:file",
        "//base:status",
        "//ps/store:driver",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "//ps/store:writable_tables",
        "//ps/store/flat",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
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
        "//ps/store:driver",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@rocksdb",
    ],
)
