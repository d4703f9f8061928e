load(":python_test.bzl", "python_test")

python_test(name = "stubs_test")

python_test(
    name = "session_test",
    data = ["models.py"],
)

python_test(
    name = "process_test",
    data = ["models.py"],
)

python_test(
    name = "frames_test",
    data = ["models.py"],
    environment = "@larder_frames",
)

python_test(
    name = "trainer_test",
    args = ["$(rootpath //tools:larder-train)"],
    data = [
        "models.py",
        "//tools:larder-train",
    ],
    environment = "@larder_frames",
)

python_test(
    name = "spark_test",
    args = ["$(rootpath //tools:larder-run)"],
    data = [
        "models.py",
        "//tools:larder-run",
    ],
    environment = "@larder_frames",
)

python_test(
    name = "files_test",
    args = [
        "$(rootpath //tools:larder-run)",
        "$(rootpath //tools:larder-ctl)",
        "$(rootpath //tools:larder-train)",
    ],
    data = [
        "models.py",
        "//tools:larder-ctl",
        "//tools:larder-run",
        "//tools:larder-train",
    ],
    environment = "@larder_frames",
)

python_test(
    name = "quantize_test",
    args = [
        "$(rootpath //tools:larder-ctl)",
        "$(rootpath //tools:larder-train)",
    ],
    data = [
        "models.py",
        "//tools:larder-ctl",
        "//tools:larder-train",
    ],
)

python_test(name = "torch_modules_test")

python_test(name = "torch_checkpoints_test")

python_test(
    name = "torch_workers_test",
    data = ["torch_worker_jobs.py"],
)

python_test(
    name = "store_test",
    args = [
        "$(rootpath @valkey//:bin/valkey-server)",
        "$(rootpath //tools:larder-ctl)",
    ],
    data = [
        "models.py",
        "//tools:larder-ctl",
        "@valkey//:bin/valkey-server",
    ],
)

python_test(
    name = "torch_export_test",
    args = [
        "$(rootpath //tools:larder-serve)",
        "$(rootpath //tools:larder-ctl)",
    ],
    data = [
        "//tools:larder-ctl",
        "//tools:larder-serve",
    ],
)
