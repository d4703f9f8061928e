// What a program runs on.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_MACHINE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_MACHINE_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/trace.h"
#include "device/device.h"
#include "flow/program/executor/lookups/row_source.h"

namespace larder::program {

// A device with the tables that it keeps.
struct Keeper {
  const Device* device = nullptr;
  RowSource* rows = nullptr;
};

// Owns nothing; all of it outlives the executables that run on it.
struct Machine {
  const Device& Where(bool on_device) const { return on_device ? *device : *host; }

  // The CPU, and the device that runs the program, which may be the same. It is the first of the
  // group, or the CPU if the group only holds rows.
  const Device* host = nullptr;
  const Device* device = nullptr;
  ThreadPool* pool = nullptr;
  // An entry for each of the program's devices.
  std::vector<Keeper> group;
  // If not null, gets a span for each step, and the device is waited for after each.
  Trace* trace = nullptr;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_MACHINE_H_
