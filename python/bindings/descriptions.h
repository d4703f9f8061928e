// Describes a model in Python's dictionaries, whose keys are the fields of the dataclasses in
// larder/descriptions.py. Call everything here with the GIL held. Errors are thrown.

#ifndef LARDER_PYTHON_BINDINGS_DESCRIPTIONS_H_
#define LARDER_PYTHON_BINDINGS_DESCRIPTIONS_H_

#include <string>

#include "flow/model/model.h"
#include "python/bindings/calls.h"

namespace larder::python {

// Has "inputs", "optional_inputs", "outputs" and "metadata". `path` is the model's file.
nb::dict DescribeModel(const Model& model, const std::string& path);

nb::list DescribeTables(const Model& model);
nb::list DescribeGenerations(const Model& model);

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_DESCRIPTIONS_H_
