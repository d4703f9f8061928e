"""An archive of binaries that runs without the build environment."""

def bundle(name, folder, binaries, headers = {}, documents = [], opened_libraries = [], **kwargs):
    """Makes `folder`.tar.gz, which unpacks to `folder` with bin/, lib/ and the libraries' licences.

    lib/ has the libraries of the C++ environment that the binaries link. The host supplies the C
    library.

    Args:
      name: The target's name.
      folder: The archive's one top folder.
      binaries: Executable targets, for bin/.
      headers: Files for include/, each with its path there.
      documents: Source files to copy, each to the path that it has in the repository.
      opened_libraries: File names of the environment's libraries that the binaries open at run time.
      **kwargs: Passed to `genrule`.
    """
    script = Label("//tools/dev/bundle:bundle.sh")
    patchelf = Label("@larder_bundle//:bin/patchelf")
    helpers = [Label("//tools/dev/bundle:" + file) for file in ["libraries.sh", "notices.sh"]]
    native.genrule(
        name = name,
        srcs = binaries + headers.keys() + documents,
        outs = [folder + ".tar.gz"],
        cmd = " ".join(
            ["$(execpath {}) $@ '$(STRIP)' $(execpath {})".format(script, patchelf)] +
            ["--binary $(execpath {})".format(binary) for binary in binaries] +
            ["--header $(execpath {}) {}".format(file, path) for file, path in headers.items()] +
            ["--library " + library for library in opened_libraries] +
            ["--documents '$(execpaths {})'".format(files) for files in documents],
        ),
        toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
        tools = [patchelf, script] + helpers,
        **kwargs
    )
