sh_test(
    name = "clients_test",
    size = "medium",
    srcs = ["//third_party:run_python.sh"],
    args = [
        "$(rootpath @larder_peers//:bin/python3)",
        "$(rootpath clients_test.py)",
        "$(rootpath //tools:larder-serve)",
        "$(rootpath @larder_peers//:bin/curl)",
        "$(rootpath //docs:reference/serving.md)",
    ],
    data = [
        "clients_test.py",
        "kserve_sdk_test.py",
        "//docs:reference/serving.md",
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

MEMORY_ARGS = [
    "$(rootpath @larder_peers//:bin/python3)",
    "$(rootpath memory_test.py)",
    "$(rootpath //tools:larder-serve)",
]

MEMORY_DATA = [
    "memory_test.py",
    "//tools:larder-serve",
    "@larder_peers//:bin/python3",
]

sh_test(
    name = "memory_test",
    size = "medium",
    srcs = ["//third_party:run_python.sh"],
    args = MEMORY_ARGS + ["small"],
    data = MEMORY_DATA,
    tags = [
        "manual",
        "shared",
    ],
)

# The soak has the full sizes. It takes a few minutes, and several GB for its clients.
sh_test(
    name = "memory_soak",
    size = "large",
    srcs = ["//third_party:run_python.sh"],
    args = MEMORY_ARGS + ["soak"],
    data = MEMORY_DATA,
    tags = ["manual"],
)
