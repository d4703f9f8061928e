// Locates the real models that tests tagged `shared` read. They are in the folder that
// $LARDER_SHARED names.

#ifndef LARDER_BASE_TESTING_SHARED_MODELS_H_
#define LARDER_BASE_TESTING_SHARED_MODELS_H_

#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace larder {

// Both functions return a path that ends in a slash.
inline std::string SharedFolder() {
  const char* const shared = std::getenv("LARDER_SHARED");
  CHECK(shared != nullptr) << "LARDER_SHARED must name the folder that holds models/";
  return absl::StrCat(shared, "/");
}

inline std::string SharedModelFolder(std::string_view name) {
  return absl::StrCat(SharedFolder(), "models/", name, "/");
}

}  // namespace larder

#endif  // LARDER_BASE_TESTING_SHARED_MODELS_H_
