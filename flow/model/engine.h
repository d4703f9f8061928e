// What all of a runtime's models share.

#ifndef LARDER_FLOW_MODEL_ENGINE_H_
#define LARDER_FLOW_MODEL_ENGINE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "flow/fallback/session.h"
#include "flow/graph/target.h"
#include "flow/model/model.h"
#include "flow/model/options.h"
#include "flow/program/executor/machine.h"
#include "ps/row_cache.h"

namespace larder {

// Thread-safe. Models keep it alive.
class Engine {
 public:
  static absl::StatusOr<std::shared_ptr<const Engine>> Create(RuntimeOptions options);

  const RuntimeOptions& options() const { return options_; }
  ThreadPool& pool() const { return *options_.pool; }
  const Device& host() const { return *host_; }
  // Where programs run: the first device of the group, or the host if the group only holds rows.
  const Device& device() const { return *device_; }
  // Those of device(), under the name of the whole group.
  const DeviceProperties& properties() const { return properties_; }

  int group_size() const { return static_cast<int>(group_.size()); }
  // A thread makes the cache's context current before it uses the cache or destroys its tables.
  ps::RowCache& rows(int member = 0) const { return *group_[member].rows; }
  std::vector<DeviceReport> Devices() const;

  graph::Target target() const;
  // `sources` has an entry for each device of the group.
  program::Machine MachineWith(absl::Span<program::RowSource* const> sources) const;

  // Opens it at the first call. Fails as OnnxRuntime::Open does.
  absl::StatusOr<fallback::OnnxRuntime> Fallback() const;

  // The runtime's own store, or one that is opened at the first call. Fails as Store::Open does.
  absl::StatusOr<std::shared_ptr<const ps::Store>> OpenStore(const std::string& uri) const;

  void Warn(std::string_view text) const;
  // Passes on the devices' reports of numeric overflow: the first, and whenever their count
  // doubles.
  void WarnOfOverflow() const;

 private:
  struct Member {
    explicit Member(Device opened) : device(std::move(opened)) {}
    ~Member() { device.context->MakeCurrent().IgnoreError(); }

    Device device;
    std::unique_ptr<ps::RowCache> rows;
    mutable std::atomic<int64_t> next_overflow_warning = 1;
  };

  absl::Status OpenGroup();

  RuntimeOptions options_;
  std::unique_ptr<ThreadPool> own_pool_;
  Device own_host_;  // Unless the group is the CPU.
  std::deque<Member> group_;
  const Device* host_ = nullptr;
  const Device* device_ = nullptr;
  DeviceProperties properties_;
  mutable std::mutex fallback_mutex_;
  mutable std::optional<fallback::OnnxRuntime> fallback_;
  mutable std::mutex stores_mutex_;
  mutable std::map<std::string, std::weak_ptr<const ps::Store>> stores_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_ENGINE_H_
