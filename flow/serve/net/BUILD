load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "net",
    srcs = [
        "admission.cc",
        "listener.cc",
        "payload.cc",
        "port.cc",
        "tls_identity.cc",
    ],
    hdrs = [
        "admission.h",
        "listener.h",
        "payload.h",
        "port.h",
    ],
    visibility = [
        "//flow/serve:__subpackages__",
        "//tools:__pkg__",
    ],
    deps = [
        ":connection",
        ":event_loop",
        "//base:file",
        "//base:status",
        "//base:system",
        "//base/memory:memory_budget",
        "//base/numbers",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:any_invocable",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@openssl//:crypto",
        "@openssl//:ssl",
        "@zlib",
    ],
)

larder_library(
    name = "connection",
    hdrs = [
        "connection.h",
        "tls_identity.h",
    ],
    deps = [
        "@abseil-cpp//absl/functional:any_invocable",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

# A target of its own, so that Asio is compiled again only when these files change.
larder_library(
    name = "event_loop",
    srcs = [
        "event_loop.cc",
        "workers.cc",
    ],
    hdrs = [
        "event_loop.h",
        "workers.h",
    ],
    implementation_deps = [
        "@boost",
        "@openssl//:ssl",
    ],
    deps = [
        ":connection",
        "//base:file",
        "@abseil-cpp//absl/functional:any_invocable",
    ],
)
