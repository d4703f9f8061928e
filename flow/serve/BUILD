load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":server_state",
        "//base:status",
        "//flow/model/service",
        "//flow/serve/api",
        "//flow/serve/grpc",
        "//flow/serve/http",
        "//flow/serve/net",
        "//flow/serve/repository",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "server_state",
    srcs = [
        "bearer_token.cc",
        "infer_call.cc",
        "metrics.cc",
        "refresher.cc",
        "server_state.cc",
    ],
    hdrs = [
        "bearer_token.h",
        "infer_call.h",
        "metrics.h",
        "refresher.h",
        "server_state.h",
    ],
    visibility = ["//flow/serve:__subpackages__"],
    deps = [
        "//base:digest",
        "//base:file",
        "//base:status",
        "//base:system",
        "//flow:signature",
        "//flow/io/formats:text",
        "//flow/model",
        "//flow/model/score:tensor_matcher",
        "//flow/sched:message",
        "//flow/serve/protocol",
        "//flow/serve/repository",
        "//flow/serve/triton",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@openssl//:crypto",
        "@prometheus-cpp//:core",
    ],
)

larder_test(
    name = "server_test",
    size = "small",
    srcs = ["server_test.cc"],
    tags = ["asan"],
    deps = [
        ":server",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/model:runtime",
        "//flow/serve/client:grpc_client",
        "//flow/serve/client:http_client",
        "//flow/serve/protocol:grpc_codec",
        "//flow/serve/testing:models",
        "//flow/serve/testing:server_fixture",
        "//ps/store",
        "//ps/store/valkey",
        "//ps/testing:every_store",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "health_test",
    size = "small",
    srcs = ["health_test.cc"],
    tags = ["asan"],
    deps = [
        "//base/testing",
        "//device/sim:backend",
        "//flow/serve/api",
        "//flow/serve/protocol:grpc_codec",
        "//flow/serve/testing:server_fixture",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "refresher_test",
    size = "small",
    srcs = ["refresher_test.cc"],
    tags = ["tsan"],
    deps = [
        ":server_state",
        "//base:status",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/serve/testing:models",
        "//ps/store",
        "//ps/store/valkey",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
