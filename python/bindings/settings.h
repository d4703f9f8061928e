// Reads keyword arguments, which arrive as a dict, into the settings of Larder's libraries. Call
// everything here with the GIL held.

#ifndef LARDER_PYTHON_BINDINGS_SETTINGS_H_
#define LARDER_PYTHON_BINDINGS_SETTINGS_H_

#include "absl/strings/str_cat.h"
#include "flow/model/runtime.h"
#include "flow/model/settings/settings.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/bindings/calls.h"

namespace larder::python {

// Leaves `setting` as it is unless the dict has that name. Throws a TypeError that names the
// setting if its value has another type.
template <typename T>
void Take(const nb::dict& given, const char* name, T& setting) {
  if (!given.contains(name) || nb::try_cast(given[name], setting, /*convert=*/true)) return;
  throw nb::type_error(absl::StrCat(name, " cannot be ", nb::repr(given[name]).c_str()).c_str());
}

Settings SettingsIn(const nb::dict& given);
LoadOptions LoadOptionsIn(const nb::dict& given);

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_SETTINGS_H_
