exports_files(
    [
        "larder_metadata.py",
        "make_wheel.py",
    ],
    visibility = ["//:__subpackages__"],
)
