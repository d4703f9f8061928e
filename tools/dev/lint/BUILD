load(":clang_tidy.bzl", "precompiled_header")

package(
    default_visibility = ["//:__subpackages__"],
)

COMMON_HEADERS = [
    "absl/container/flat_hash_map.h",
    "absl/functional/function_ref.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/types/span.h",
    "mutex",
    "thread",
]

COMMON_DEPS = [
    "@abseil-cpp//absl/container:flat_hash_map",
    "@abseil-cpp//absl/functional:function_ref",
    "@abseil-cpp//absl/status:statusor",
    "@abseil-cpp//absl/strings",
    "@abseil-cpp//absl/types:span",
]

# All are manual, so that `//...` does not install the linters.
precompiled_header(
    name = "library_header",
    out = "library.pch",
    headers = COMMON_HEADERS,
    tags = ["manual"],
    deps = COMMON_DEPS,
)

precompiled_header(
    name = "protobuf_header",
    out = "protobuf.pch",
    headers = COMMON_HEADERS + [
        "google/protobuf/extension_set.h",
        "google/protobuf/generated_message_tctable_decl.h",
        "google/protobuf/message.h",
    ],
    tags = ["manual"],
    deps = COMMON_DEPS + ["@protobuf"],
)

precompiled_header(
    name = "test_header",
    testonly = True,
    out = "test.pch",
    headers = COMMON_HEADERS + [
        "gmock/gmock.h",
        "random",
    ],
    tags = ["manual"],
    deps = COMMON_DEPS + ["@googletest//:gtest"],
)
