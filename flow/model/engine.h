// The resources that all of a runtime's models share, and that a trainer runs on: the thread pool,
// the devices with their row caches, the open stores and the fallback.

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

// Thread-safe. Each model holds a shared pointer to its engine.
class Engine {
 public:
  static absl::StatusOr<std::shared_ptr<const Engine>> Create(RuntimeOptions options);

  const RuntimeOptions& options() const { return options_; }
  ThreadPool& pool() const { return *options_.pool; }
  const Device& host() const { return *host_; }
  // Where programs run: the first device of the group, or the host if the group only holds rows.
  const Device& device() const { return *device_; }
  // The properties of device(), with the name of the whole group.
  const DeviceProperties& properties() const { return properties_; }

  int group_size() const { return static_cast<int>(group_.size()); }
  // The row cache of one device of the group. A thread must make the cache's context current before
  // it uses the cache or destroys the cache's tables.
  ps::RowCache& rows(int member = 0) const { return *group_[member].rows; }
  std::vector<DeviceReport> Devices() const;

  // Describes the devices to the compiler.
  graph::Target target() const;
  // Describes the devices to the executor. `sources` has an entry for each device of the group.
  program::Machine MachineWith(absl::Span<program::RowSource* const> sources) const;

  // Returns ONNX Runtime, which the first call loads. Fails as OnnxRuntime::Open does.
  absl::StatusOr<fallback::OnnxRuntime> Fallback() const;

  // Returns the store at `uri`. Opens it, unless it is the store in the options or is still open
  // from an earlier call. Fails as Store::Open does.
  absl::StatusOr<std::shared_ptr<const ps::Store>> OpenStore(const std::string& uri) const;

  void Warn(std::string_view text) const;
  // Warns of numeric overflow at a device's first report of it, and whenever the number of reports
  // has doubled.
  void WarnOfOverflow() const;

 private:
  struct GroupMember {
    explicit GroupMember(Device opened) : device(std::move(opened)) {}
    ~GroupMember() { device.context->MakeCurrent().IgnoreError(); }

    Device device;
    std::unique_ptr<ps::RowCache> rows;
    mutable std::atomic<int64_t> next_overflow_warning = 1;
  };

  absl::Status OpenGroup();
  // Replaces the options' precision by the one that is used.
  void ChoosePrecision();

  RuntimeOptions options_;
  std::unique_ptr<ThreadPool> own_pool_;
  Device own_host_;  // Unused if the group is the CPU.
  std::deque<GroupMember> group_;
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
