// Declares typed pointers to the functions of NVIDIA's libraries. Larder loads these libraries at
// run time instead of linking them, so that its binaries start on machines without CUDA.

#ifndef LARDER_DEVICE_CUDA_IMPORT_H_
#define LARDER_DEVICE_CUDA_IMPORT_H_

#include "base/shared_library.h"

namespace larder::cuda {

template <typename Function>
struct Import {
  Import(SharedLibrary& library, const char* symbol)
      : name(symbol), call(library.Find<Function>(symbol)) {}

  const char* name;
  Function* call;
};

}  // namespace larder::cuda

// Declares `member` in a structure that has a `library`. The vendor's header gives the function's
// type, and its macros give the symbol: cuMemAlloc becomes cuMemAlloc_v2.
#define LARDER_IMPORT(member, function) LARDER_IMPORT_EXPANDED(member, function)
#define LARDER_IMPORT_EXPANDED(member, function) \
  Import<decltype(function)> member = {library, #function}

#endif  // LARDER_DEVICE_CUDA_IMPORT_H_
