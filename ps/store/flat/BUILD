load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "flat",
    srcs = [
        "crc32c.cc",
        "flat_table.cc",
        "flat_table.h",
        "flat_tables.cc",
        "head.cc",
        "head.h",
        "index_run.cc",
        "index_run.h",
        "link_folder.cc",
        "record_file.cc",
        "record_file.h",
        "table_group.cc",
        "table_group.h",
    ],
    hdrs = [
        "crc32c.h",
        "flat_options.h",
        "flat_tables.h",
        "link_folder.h",
    ],
    implementation_deps = ["//base:write_behind"],
    visibility = [
        "//ps/store/rocksdb:__pkg__",
        "//ps/trainable:__pkg__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//ps/store:extent_reader",
        "//ps/store:row_store",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "flat_test",
    size = "small",
    srcs = ["flat_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":flat",
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//base/testing",
        "//ps/testing:rows",
        "@googletest//:gtest_main",
    ],
)
