// The resources that a program runs on: the host, the device, a thread pool, and the devices that
// hold the tables.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_MACHINE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_MACHINE_H_

#include <vector>

#include "base/memory/memory_budget.h"
#include "base/thread_pool.h"
#include "base/trace.h"
#include "device/device.h"
#include "flow/program/executor/lookups/row_source.h"

namespace larder::program {

// A device that holds tables, and the source of those tables' rows.
struct TableDevice {
  const Device* device = nullptr;
  RowSource* rows = nullptr;
};

// Owns nothing. Everything that a Machine points to must outlive the executables that run on it.
struct Machine {
  const Device& Where(bool on_device) const { return on_device ? *device : *host; }

  // `host` is the CPU. `device` runs the program, and may be the CPU too. `device` is the first
  // device of `group`, or the CPU if the group's devices can only store rows.
  const Device* host = nullptr;
  const Device* device = nullptr;
  ThreadPool* pool = nullptr;
  // The host memory that runs may take for their scratch space and outputs.
  MemoryBudget* memory = nullptr;
  // An entry for each of the program's devices.
  std::vector<TableDevice> group;
  // If not null, each step records a span here, and waits for the device so that the span covers
  // the step's work.
  Trace* trace = nullptr;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_MACHINE_H_
