// Plans a program's scratch memory. Buffers whose lifetimes do not overlap are assigned to the same
// slot, and so share memory.

#ifndef LARDER_FLOW_PROGRAM_MEMORY_PLAN_H_
#define LARDER_FLOW_PROGRAM_MEMORY_PLAN_H_

#include <cstdint>
#include <vector>

#include "flow/program/program.pb.h"

namespace larder::program {

// A block of memory for buffers that are never in use at the same time. In each run the slot is as
// large as its largest buffer, so one plan serves inputs of every shape.
struct MemorySlot {
  bool on_device = false;
  std::vector<int> buffers;
};

// The first and the last step of the run section at which a buffer is in use.
struct Lifetime {
  int buffer = 0;
  int first = 0;
  int last = 0;
};

// The values of a verified program's sizes for inputs of a typical shape.
std::vector<int64_t> TypicalSizes(const Program& program);

// Assigns each of the buffers of a verified program that `lifetimes` lists to one slot.
std::vector<MemorySlot> AssignSlots(const Program& program, std::vector<Lifetime> lifetimes);

// Assigns each scratch buffer of a verified program to one slot.
std::vector<MemorySlot> PlanMemory(const Program& program);

// Plans the memory of a prefetch, which runs only the id section (see program.proto). Gives a slot
// to each host buffer that the id section writes, outputs included.
std::vector<MemorySlot> PlanIdSection(const Program& program);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_MEMORY_PLAN_H_
