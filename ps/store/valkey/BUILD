load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "valkey",
    srcs = [
        "backend.cc",
        "bucket_rows.cc",
        "bucket_rows.h",
        "catalog_hash.cc",
        "catalog_hash.h",
        "chunk_rows.cc",
        "chunk_rows.h",
        "layout.cc",
        "layout.h",
        "table_rows.cc",
        "table_rows.h",
    ],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":client",
        "//base:status",
        "//base/numbers",
        "//ps/store:driver",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "client",
    srcs = [
        "client.cc",
        "connection.cc",
        "connection_pool.cc",
        "server_info.cc",
        "slot_map.cc",
    ],
    hdrs = [
        "client.h",
        "connection.h",
        "connection_pool.h",
        "server_info.h",
        "slot_map.h",
    ],
    visibility = ["//ps/testing:__pkg__"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@hiredis",
    ],
)

larder_test(
    name = "valkey_test",
    size = "medium",
    srcs = ["valkey_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":client",
        ":valkey",
        "//base/testing",
        "//ps/store",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
