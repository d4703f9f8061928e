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
    name = "spark_test",
    data = ["models.py"],
    environment = "@larder_frames",
)
