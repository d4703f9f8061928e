FILES = [
    "requirements.txt",
    "check_keras.py",
    "//tools:larder-run",
]

# Not a test of CI's, because it downloads TensorFlow.
sh_binary(
    name = "check",
    srcs = ["check.sh"],
    args = ["$(rootpath {})".format(file) for file in FILES],
    data = FILES,
    tags = ["manual"],
)
