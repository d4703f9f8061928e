"""Keeps the examples in the documentation true."""

load("@rules_cc//cc:defs.bzl", "cc_binary")

def cc_doc_example(name, srcs, page, **kwargs):
    """Declares a program, and `<name>_test`, which runs it and checks that a page shows it.

    Args:
      name: The program's name.
      srcs: Its one source file.
      page: A Markdown file in which some `cpp` block is that whole file.
      **kwargs: Passed to `cc_binary`.
    """
    cc_binary(name = name, srcs = srcs, **kwargs)
    files = [page, srcs[0], ":" + name]
    native.sh_test(
        name = name + "_test",
        size = "small",
        srcs = [Label("//base/testing:doc_example.sh")],
        args = ["$(rootpath {})".format(file) for file in files],
        data = files,
    )
