load(":python_test.bzl", "python_test")

python_test(name = "session_test")
