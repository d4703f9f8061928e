// What all of a runtime's models share.

#ifndef LARDER_FLOW_MODEL_ENGINE_H_
#define LARDER_FLOW_MODEL_ENGINE_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "flow/fallback/session.h"
#include "flow/model/runtime.h"
#include "ps/row_cache.h"

namespace larder {

// Thread-safe. Models keep it alive.
class Engine {
 public:
  static absl::StatusOr<std::shared_ptr<const Engine>> Create(RuntimeOptions options);

  const RuntimeOptions& options() const { return options_; }
  ThreadPool& pool() const { return *options_.pool; }
  const Device& host() const { return host_; }
  const Device& device() const { return accelerator_.has_value() ? *accelerator_ : host_; }
  const DeviceProperties& properties() const { return device().context->properties(); }
  ps::RowCache& rows() const { return *rows_; }

  // Opens it at the first call. Fails as OnnxRuntime::Open does.
  absl::StatusOr<fallback::OnnxRuntime> Fallback() const;

  void Warn(std::string_view text) const;

 private:
  RuntimeOptions options_;
  std::unique_ptr<ThreadPool> own_pool_;
  Device host_;
  std::optional<Device> accelerator_;
  std::unique_ptr<ps::RowCache> rows_;
  mutable std::mutex fallback_mutex_;
  mutable std::optional<fallback::OnnxRuntime> fallback_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_ENGINE_H_
