// The scheduler's C++ view of one model that a loader has loaded. A replica runs its batches
// through this interface.

#ifndef LARDER_FLOW_SCHED_PLUGIN_MODEL_PROXY_H_
#define LARDER_FLOW_SCHED_PLUGIN_MODEL_PROXY_H_

#include <cstdint>
#include <functional>
#include <string>

#include "flow/sched/message.h"
#include "flow/sched/request.h"
#include "flow/signature.h"

namespace larder::sched {

// Hides the model's request and response queues behind a blocking call. Loader::Load makes the
// proxy, and the proxy keeps that loader alive. Thread-safe. Destruction unloads the model.
class ModelProxy {
 public:
  virtual ~ModelProxy() = default;

  virtual const Signature& signature() const = 0;
  virtual uint64_t id() const = 0;
  virtual const std::string& device() const = 0;
  virtual int physical_device() const = 0;
  // How many calls of Run the model accepts at once. Further calls wait.
  virtual int capacity() const = 0;

  // Pushes the request, whose tensors must fit the signature, and waits for the response. Fails as
  // the model does, with Internal if the plug-in breaks the interface's rules, or with Unavailable
  // after Unload. The model may call `is_abandoned`, unless it is empty, and then end early.
  virtual Response Run(const Message& request, const std::function<bool()>& is_abandoned) = 0;

  // Waits for the calls in flight, and unloads the model. May be called more than once.
  virtual void Unload() = 0;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_MODEL_PROXY_H_
