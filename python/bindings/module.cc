// The entry point of the extension module `larder._core`.

#include <string>

#include "base/version.h"
#include "nanobind/stl/string.h"
#include "python/bindings/submodules.h"

NB_MODULE(_core, core) {
  // Objects that a program still holds at exit are no fault of Larder's.
  nanobind::set_leak_warnings(false);
  core.attr("version") = std::string(larder::kLarderVersion);
  larder::python::DefineModelFolder(core.def_submodule("model_folder"));
  larder::python::DefineQuantize(core.def_submodule("quantize"));
  larder::python::DefineScoring(core.def_submodule("scoring"));
  larder::python::DefineFrames(core.def_submodule("frames"));
  larder::python::DefineStore(core.def_submodule("store"));
  larder::python::DefineTrainable(core.def_submodule("trainable"));
  larder::python::DefineTraining(core.def_submodule("training"));
}
