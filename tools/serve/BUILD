load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//third_party:proto.bzl", "cc_proto")

package(default_visibility = ["//tools/bench:__subpackages__"])

cc_library(
    name = "model_files",
    srcs = ["model_files.cc"],
    hdrs = ["model_files.h"],
    visibility = [
        "//tools/bench/serve:__pkg__",
        "//tools/run:__pkg__",
        "//tools/train:__pkg__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/model/service",
        "//flow/model/service:load_rules",
        "//tools/formats:text",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "refresher",
    srcs = ["refresher.cc"],
    hdrs = ["refresher.h"],
    deps = [
        ":metrics",
        ":repository",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_proto(
    name = "triton_config_proto",
    src = "triton_config.proto",
)

cc_library(
    name = "version_chooser",
    srcs = [
        "version_chooser.cc",
        "version_pin.cc",
        "version_policy.cc",
    ],
    hdrs = [
        "version_chooser.h",
        "version_pin.h",
        "version_policy.h",
    ],
    deps = [
        ":model_files",
        ":triton_config_proto",
        "//base:file",
        "//base:status",
        "//flow:text_format",
        "//tools/formats:json",
        "//tools/formats:text",
        "//tools/serve/protocol:json",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "file_stamps",
    srcs = ["file_stamps.cc"],
    hdrs = ["file_stamps.h"],
    deps = [
        "//base:file",
        "//flow/graph/onnx:read_model",
        "//flow/model/config:find_config",
        "//flow/model/service",
        "//flow/sched:pipeline_file",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "repository",
    srcs = [
        "repository.cc",
        "warm_up.cc",
        "warm_up.h",
    ],
    hdrs = ["repository.h"],
    deps = [
        ":file_stamps",
        ":model_files",
        ":version_chooser",
        "//base:status",
        "//flow:links",
        "//flow/model/service",
        "//tools/batches:batch",
        "//tools/batches:open",
        "//tools/batches:scoring_input",
        "//tools/formats:text",
        "//tools/serve/protocol:messages",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":repository",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@prometheus-cpp//:core",
    ],
)

cc_library(
    name = "server_state",
    srcs = [
        "bearer_token.cc",
        "infer_call.cc",
        "server_state.cc",
    ],
    hdrs = [
        "bearer_token.h",
        "infer_call.h",
        "server_state.h",
    ],
    deps = [
        ":metrics",
        ":repository",
        "//base:file",
        "//base:sha256",
        "//base:status",
        "//flow/sched:message",
        "//tools/cli:version",
        "//tools/formats:number",
        "//tools/formats:text",
        "//tools/serve/protocol:messages",
        "//tools/serve/protocol:version_choice",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@openssl//:crypto",
    ],
)

cc_library(
    name = "http_api",
    srcs = ["http_api.cc"],
    hdrs = ["http_api.h"],
    deps = [
        ":server_state",
        "//base:status",
        "//tools/formats:text",
        "//tools/serve/http:handler",
        "//tools/serve/protocol:http_codec",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "grpc_server",
    srcs = ["grpc_server.cc"],
    hdrs = ["grpc_server.h"],
    deps = [
        ":server_state",
        "//base:status",
        "//tools/formats:text",
        "//tools/serve/http:connection",
        "//tools/serve/protocol:grpc_codec",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@grpc//:grpc++",
    ],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        ":grpc_server",
        ":http_api",
        ":metrics",
        ":model_files",
        ":refresher",
        ":repository",
        ":server_state",
        "//base:status",
        "//flow/model/service",
        "//tools/serve/http:connection",
        "//tools/serve/http:handler",
        "//tools/serve/http:listener",
        "//tools/serve/http:server",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "main",
    srcs = [
        "main.cc",
        "stop_signals.cc",
        "stop_signals.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":server",
        "//base:sizes",
        "//base:status",
        "//flow/model/service",
        "//flow/model/service:load_rules",
        "//tools/cli:command",
        "//tools/flags",
        "//tools/formats:text",
        "//tools/serve/http:listener",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/log",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "repository_test",
    size = "small",
    srcs = [
        "repository_test.cc",
        "versions_test.cc",
    ],
    data = glob(["testdata/*"]),
    tags = ["tsan"],
    deps = [
        ":repository",
        ":server_state",
        ":version_chooser",
        "//base:file",
        "//base:status",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/testing:link",
        "//tools/serve/testing:models",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "server_test",
    size = "small",
    srcs = ["server_test.cc"],
    tags = ["asan"],
    deps = [
        ":server",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/model:runtime",
        "//ps/store",
        "//ps/store/valkey",
        "//ps/testing:valkey_server",
        "//tools/serve/client:grpc_client",
        "//tools/serve/client:http_client",
        "//tools/serve/protocol:grpc_codec",
        "//tools/serve/testing:models",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

sh_test(
    name = "clients_test",
    size = "medium",
    srcs = ["//third_party:run_python.sh"],
    args = [
        "$(rootpath @larder_peers//:bin/python3)",
        "$(rootpath clients_test.py)",
        "$(rootpath //tools:larder-serve)",
        "$(rootpath @larder_peers//:bin/curl)",
        "$(rootpath //docs:serving.md)",
    ],
    data = [
        "clients_test.py",
        "//docs:serving.md",
        "//tools:larder-serve",
        "//tools/examples/two_towers",
        "@larder_peers//:bin/curl",
        "@larder_peers//:bin/python3",
    ],
    tags = [
        "manual",
        "shared",
    ],
)

cc_test(
    name = "refresher_test",
    size = "small",
    srcs = ["refresher_test.cc"],
    tags = ["tsan"],
    deps = [
        ":refresher",
        ":server_state",
        "//base:status",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/graph/testing:model_file",
        "//ps/store",
        "//ps/store/valkey",
        "//ps/testing:records",
        "//ps/testing:valkey_server",
        "//tools/serve/testing:models",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

sh_test(
    name = "live_tables_test",
    size = "large",
    srcs = ["//third_party:run_python.sh"],
    args = [
        "$(rootpath @larder_peers//:bin/python3)",
        "$(rootpath live_tables_test.py)",
        "$(rootpath //tools:larder-serve)",
        "$(rootpath //tools:larder-ctl)",
        "$(rootpath //tools:larder-run)",
        "$(rootpath @valkey//:bin/valkey-server)",
    ],
    data = [
        "live_tables_test.py",
        "//tools:larder-ctl",
        "//tools:larder-run",
        "//tools:larder-serve",
        "@larder_peers//:bin/python3",
        "@valkey//:bin/valkey-server",
    ],
    tags = [
        "manual",
        "shared",
    ],
)
