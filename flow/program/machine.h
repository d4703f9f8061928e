// What a program runs on.

#ifndef LARDER_FLOW_PROGRAM_MACHINE_H_
#define LARDER_FLOW_PROGRAM_MACHINE_H_

#include "base/thread_pool.h"
#include "base/trace.h"
#include "device/device.h"
#include "flow/program/row_source.h"

namespace larder::program {

// Owns nothing; all of it outlives the executables that run on it.
struct Machine {
  const Device& Where(bool on_device) const { return on_device ? *device : *host; }

  // The CPU, and the chosen device, which may be the same.
  const Device* host = nullptr;
  const Device* device = nullptr;
  ThreadPool* pool = nullptr;
  // Keeps the program's tables on `device`.
  RowSource* rows = nullptr;
  // If not null, gets a span for each step, and the device is waited for after each.
  Trace* trace = nullptr;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_MACHINE_H_
