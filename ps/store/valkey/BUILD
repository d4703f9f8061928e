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
        "durability.cc",
        "durability.h",
        "layout.cc",
        "layout.h",
        "server_info.cc",
        "server_info.h",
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
        "endpoint.cc",
        "outages.cc",
        "outages.h",
        "server_errors.cc",
        "server_errors.h",
        "slot_map.cc",
        "tls.cc",
        "topology.cc",
        "topology.h",
    ],
    hdrs = [
        "backoff.h",
        "client.h",
        "connection.h",
        "connection_pool.h",
        "endpoint.h",
        "slot_map.h",
        "tls.h",
    ],
    visibility = ["//ps/testing:__pkg__"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@hiredis",
        "@openssl//:crypto",
        "@openssl//:ssl",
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

larder_test(
    name = "deployment_test",
    size = "medium",
    srcs = ["deployment_test.cc"],
    data = ["//docs:reference/stores.md"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":client",
        ":valkey",
        "//base:file",
        "//base/testing",
        "//ps/store",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
