"""Declares tests of the Python package."""

def python_test(name, environment = "@larder_peers", args = [], data = [], **kwargs):
    """Runs `name`.py, a module of `unittest` cases, with the package importable.

    Args:
      name: The test's name.
      environment: The repository of the interpreter, and of the other packages that the test needs.
      args: Arguments for the script.
      data: Files that the test reads.
      **kwargs: Passed to `sh_test`.
    """
    python = environment + "//:bin/python3"
    native.sh_test(
        name = name,
        srcs = ["//third_party:run_python.sh"],
        args = ["$(rootpath {})".format(python), "$(rootpath {}.py)".format(name)] + args,
        data = [name + ".py", python, "//python:package"] + data,
        env = {"ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": "python"},
        tags = ["manual", "shared"],
        **kwargs
    )
