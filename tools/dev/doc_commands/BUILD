PYTHON = "@larder_peers//:bin/python3"

# On the PATH of a page's commands.
PROGRAMS = [
    "//tools:larder-bench",
    "//tools:larder-ctl",
    "//tools:larder-run",
    "//tools:larder-serve",
    "//tools:larder-train",
    "@larder_peers//:bin/curl",
    PYTHON,
    "@valkey//:bin/valkey-server",
]

# What else pages find under bazel-bin.
BUILT = [
    "//:dist",
    "//flow/sched/plugin:libexample.so",
    "//tools/examples:quickstart",
    "//tools/examples/two_towers",
]

sh_test(
    name = "commands_test",
    size = "large",
    srcs = ["//third_party:run_python.sh"],
    args = ["$(rootpath {})".format(file) for file in [
        PYTHON,
        "run_pages.py",
    ] + PROGRAMS],
    data = PROGRAMS + BUILT + [
        "pages.py",
        "prelude.sh",
        "run_pages.py",
        "//:CHANGELOG.md",
        "//:README.md",
        "//docs:pages",
        "//python:package",
    ],
    tags = [
        "block-network",
        "manual",
        "shared",
    ],
)

sh_test(
    name = "pages_test",
    size = "small",
    srcs = ["//third_party:run_python.sh"],
    args = [
        "$(rootpath {})".format(PYTHON),
        "$(rootpath pages_test.py)",
    ],
    data = [
        "pages.py",
        "pages_test.py",
        PYTHON,
    ],
    tags = [
        "manual",
        "shared",
    ],
)
