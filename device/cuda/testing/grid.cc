#include "device/cuda/testing/grid.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "device/cuda/testing/machine.h"
#include "device/cuda/testing/memory.h"

// Saves the callee-saved registers on the current stack, and switches to the stack `next`.
// swapcontext would make a system call each time.
extern "C" __attribute__((visibility("hidden"))) void LarderSwitchStack(void** save, void* next);
asm(R"(
  .pushsection .text
  .hidden LarderSwitchStack
  .globl LarderSwitchStack
LarderSwitchStack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace larder::cuda_double {
namespace {

constexpr size_t kWarpSize = 32;
constexpr int kSavedRegisters = 6;

enum class State : uint8_t { kReady, kAtShuffle, kAtBarrier, kEnded };

struct Fibre {
  Dim3 position;
  State state;
  void* saved_stack;
  unsigned long long offered;
  unsigned long long received;
  int lane_bits;
  // An odd size keeps the stacks' tops in different cache sets.
  alignas(16) std::array<void*, 8200> stack;
};

Fibre fibres[kMaxThreadsInBlock];
Fibre* running;
void* scheduler_stack;
CUcontext launch_context;
const KernelInfo* launch_kernel;
const void* launch_argument;

void StopAt(State state) {
  running->state = state;
  LarderSwitchStack(&running->saved_stack, scheduler_stack);
}

ThreadView view = {
    .access = [](unsigned long long address, size_t size, size_t alignment) -> void* {
      return Translate(launch_context, address, size, alignment);
    },
    .synchronize_block = [] { StopAt(State::kAtBarrier); },
    .shuffle_xor =
        [](unsigned mask, unsigned long long value, int lane_bits) {
          if (mask != ~0U) Violation("only shuffles of a whole warp are imitated");
          running->offered = value;
          running->lane_bits = lane_bits;
          StopAt(State::kAtShuffle);
          return running->received;
        }};

void FibreMain() {
  launch_kernel->run(launch_argument);
  StopAt(State::kEnded);
}

void Start(Fibre& fibre, Dim3 position) {
  // As after a call, FibreMain finds the stack 8 bytes short of alignment.
  void** const return_address = fibre.stack.data() + fibre.stack.size() - 2;
  *return_address = reinterpret_cast<void*>(&FibreMain);
  fibre.saved_stack = return_address - kSavedRegisters;
  fibre.position = position;
  fibre.state = State::kReady;
}

size_t Count(std::span<Fibre> threads, State state) {
  return std::ranges::count(threads, state, &Fibre::state);
}

// Runs a warp until each of its lanes has ended or is at a barrier.
void RunWarp(std::span<Fibre> lanes) {
  while (true) {
    for (Fibre& lane : lanes) {
      running = &lane;
      view.thread = lane.position;
      LarderSwitchStack(&scheduler_stack, lane.saved_stack);
    }
    const size_t shuffling = Count(lanes, State::kAtShuffle);
    if (shuffling == 0) return;
    if (shuffling < kWarpSize) Violation("only part of a warp reaches a shuffle");
    for (size_t i = 0; i < kWarpSize; ++i) {
      lanes[i].received = lanes[(i ^ lanes[i].lane_bits) % kWarpSize].offered;
    }
  }
}

void RunBlock(Dim3 size) {
  const std::span threads(fibres, size.x * size.y * size.z);
  for (unsigned i = 0; i < threads.size(); ++i) {
    Start(threads[i], {i % size.x, i / size.x % size.y, i / size.x / size.y});
  }
  while (true) {
    for (size_t first = 0; first < threads.size(); first += kWarpSize) {
      RunWarp(threads.subspan(first, std::min(kWarpSize, threads.size() - first)));
    }
    const size_t waiting = Count(threads, State::kAtBarrier);
    if (waiting == 0) return;
    if (waiting < threads.size()) Violation("only part of a block reaches __syncthreads");
  }
}

}  // namespace

const ThreadView& RunningThread() { return view; }

void RunGrid(CUcontext context, const KernelInfo& kernel, const void* argument, Dim3 grid,
             Dim3 block) {
  launch_context = context;
  launch_kernel = &kernel;
  launch_argument = argument;
  view.grid_size = grid;
  // Backwards, since blocks may run in any order.
  for (uint64_t i = uint64_t{grid.x} * grid.y * grid.z; i-- > 0;) {
    view.block = {static_cast<unsigned>(i % grid.x), static_cast<unsigned>(i / grid.x % grid.y),
                  static_cast<unsigned>(i / grid.x / grid.y)};
    RunBlock(block);
  }
}

}  // namespace larder::cuda_double
