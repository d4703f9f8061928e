// The interface between the CUDA test double and the kernels that it compiles for the host. This
// header includes nothing, which keeps those compiles short.

#ifndef LARDER_DEVICE_CUDA_TESTING_MODULE_INTERFACE_H_
#define LARDER_DEVICE_CUDA_TESTING_MODULE_INTERFACE_H_

namespace larder::cuda_double {

struct Dim3 {
  unsigned x;
  unsigned y;
  unsigned z;
};

// The GPU as the running thread sees it.
struct ThreadView {
  Dim3 thread;
  Dim3 block;
  Dim3 grid_size;
  void* (*access)(unsigned long long address, unsigned long size, unsigned long alignment);
  void (*synchronize_block)();
  unsigned long long (*shuffle_xor)(unsigned mask, unsigned long long value, int lane_bits);
};

// A module exports a KernelInfo called NAME_info for each kernel NAME. It also exports a `const
// ThreadView* larder_thread`.
struct KernelInfo {
  void (*run)(const void* argument);
  unsigned long argument_size;
  unsigned max_threads;
};

// The double's "cubin" is this header followed by a shared object.
struct ImageHeader {
  static constexpr unsigned long long kMagic = 0x656C62756F647563;

  unsigned long long magic;
  unsigned long size;
  long architecture;
};

}  // namespace larder::cuda_double

#endif  // LARDER_DEVICE_CUDA_TESTING_MODULE_INTERFACE_H_
