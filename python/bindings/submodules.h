// The submodules of the extension module `larder._core`. Each function defines one submodule, whose
// stub in larder/_core has the same name.

#ifndef LARDER_PYTHON_BINDINGS_SUBMODULES_H_
#define LARDER_PYTHON_BINDINGS_SUBMODULES_H_

#include "python/bindings/calls.h"

namespace larder::python {

void DefineModelFolder(nb::module_ model_folder);
void DefineQuantize(nb::module_ quantize);
void DefineScoring(nb::module_ scoring);
void DefineFrames(nb::module_ frames);
void DefineStore(nb::module_ store);
void DefineTrainable(nb::module_ trainable);
void DefineTraining(nb::module_ training);

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_SUBMODULES_H_
