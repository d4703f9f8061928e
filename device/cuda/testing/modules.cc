// The test double of the CUDA driver's functions for modules and launches.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "cuda.h"
#include "device/cuda/testing/grid.h"
#include "device/cuda/testing/machine.h"
#include "device/cuda/testing/module_interface.h"

struct CUfunc_st {
  CUmodule module;
  const larder::cuda_double::KernelInfo* info;
};

struct CUmod_st : larder::cuda_double::Object {
  int file = -1;  // Stays open, since dlopen knows a library by its path.
  void* library = nullptr;
  std::deque<CUfunc_st> functions;
};

namespace larder::cuda_double {
namespace {

bool IsWithin(Dim3 size, Dim3 limit) {
  return std::min({size.x, size.y, size.z}) >= 1 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const ApiCall call(__func__);
  CUcontext context = call.context();
  if (call.fails()) return call.result();
  ImageHeader header = {};
  std::memcpy(&header, image, sizeof(header));
  if (header.magic != ImageHeader::kMagic) return CUDA_ERROR_INVALID_IMAGE;
  if (header.architecture != context->architecture) return CUDA_ERROR_NO_BINARY_FOR_GPU;

  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (write(file, static_cast<const char*>(image) + sizeof(header), header.size) !=
      static_cast<ssize_t>(header.size)) {
    Violation("cannot write a module");
  }
  void* const library =
      dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) Violation("cannot load a module: %s", dlerror());
  *static_cast<const ThreadView**>(dlsym(library, "larder_thread")) = &RunningThread();
  *module = Create<CUmod_st>("module", context);
  (*module)->file = file;
  (*module)->library = library;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  const ApiCall call(__func__);
  call.Use(module).alive = false;
  dlclose(module->library);
  close(module->file);
  return call.result();
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  const void* const info = dlsym(call.Use(module).library, (std::string(name) + "_info").c_str());
  if (info == nullptr) return CUDA_ERROR_NOT_FOUND;
  *function = &module->functions.emplace_back(module, static_cast<const KernelInfo*>(info));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  call.Use(function->module);
  const KernelInfo& kernel = *function->info;
  const Dim3 grid = {grid_x, grid_y, grid_z};
  const Dim3 block = {block_x, block_y, block_z};
  if (!IsWithin(grid, {0x7FFFFFFF, 65535, 65535}) || !IsWithin(block, {1024, 1024, 64}) ||
      block_x * block_y * block_z > std::min(kMaxThreadsInBlock, kernel.max_threads)) {
    Violation("invalid launch shape: grid (%u, %u, %u), block (%u, %u, %u)", grid_x, grid_y, grid_z,
              block_x, block_y, block_z);
  }
  if (shared_bytes != 0 || extra != nullptr) Violation("this kind of launch is not imitated");
  const auto* const bytes = static_cast<const std::byte*>(parameters[0]);
  call.Use(stream).Queue([=, argument = std::vector(bytes, bytes + kernel.argument_size)] {
    if (!function->module->alive) Violation("use after free: a queued kernel's module is unloaded");
    RunGrid(stream->context, *function->info, argument.data(), grid, block);
  });
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace larder::cuda_double
