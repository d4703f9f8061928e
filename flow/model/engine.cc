#include "flow/model/engine.h"

#include <set>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/system.h"
#include "device/cpu/backend.h"

namespace larder {
namespace {

constexpr size_t kLargestGroup = 64;

// Splits and checks a list of devices. This comes before any device is opened, since closing a
// device that is open twice could reset it. OpenDevice checks the individual names.
absl::StatusOr<std::vector<std::string_view>> SplitGroup(std::string_view list) {
  const auto refuse = [&](auto... cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("the device group \"", absl::CHexEscape(list), "\" ", cause...));
  };
  const std::vector<std::string_view> names = absl::StrSplit(list, ',');
  if (names.size() > kLargestGroup) return refuse("has more than ", kLargestGroup, " devices");
  std::set<int> ordinals;
  for (const std::string_view name : names) {
    if (name.empty() && names.size() > 1) return refuse("has an empty entry");
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(name, absl::MaxSplits(':', 1));
    if (parts.first != names[0].substr(0, names[0].find(':')))
      return refuse("mixes kinds of device; all must be of one kind");
    int ordinal = 0;
    if ((name == parts.first || absl::SimpleAtoi(parts.second, &ordinal)) &&
        !ordinals.insert(ordinal).second) {
      return refuse("names device ", ordinal, " twice");
    }
  }
  return names;
}

// Returns one device's share of a budget. A percentage is not divided, since each cache applies it
// to its own tables.
CacheSize ShareOf(const CacheSize& total, int64_t devices) {
  const int64_t bytes = total.Resolve(/*table_bytes=*/0).value_or(0);
  return bytes > 0 ? CacheSize::Bytes(bytes / devices) : total;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Engine>> Engine::Create(RuntimeOptions options) {
  auto engine = std::make_shared<Engine>();
  if (options.pool == nullptr) {
    engine->own_pool_ =
        std::make_unique<ThreadPool>(options.threads > 0 ? options.threads : UsableCores());
    options.pool = engine->own_pool_.get();
  }
  if (options.work_memory == nullptr)
    options.work_memory = std::make_shared<MemoryBudget>(DefaultWorkMemory());
  options.backends.insert(options.backends.begin(), CpuBackend());
  engine->options_ = std::move(options);
  LARDER_RETURN_IF_ERROR(engine->OpenGroup());

  const Device& first = engine->group_.front().device;
  engine->host_ = &first;
  if (!first.context->properties().is_host) {
    LARDER_ASSIGN_OR_RETURN(engine->own_host_, CpuBackend().open(0, engine->pool()));
    engine->host_ = &engine->own_host_;
  }
  engine->device_ = first.row_kernels->computes_on_rows() ? &first : engine->host_;
  engine->properties_ = engine->device_->context->properties();
  engine->properties_.name =
      absl::StrJoin(engine->Devices(), ",",
                    [](std::string* text, const DeviceReport& one) { *text += one.name; });
  LARDER_RETURN_IF_ERROR(engine->device_->context->MakeCurrent());
  engine->ChoosePrecision();
  return engine;
}

absl::Status Engine::OpenGroup() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string_view> names, SplitGroup(options_.device));
  // Each device has memory of its own, but they share the host's.
  const CacheSize host_cache = options_.host_cache.is_auto() && names.size() > 1
                                   ? CacheSize::Bytes(AvailableMemory() / 2)
                                   : options_.host_cache;
  const ps::RowCacheOptions share = {
      .device_cache = ShareOf(options_.device_cache, std::ssize(names)),
      .host_cache = ShareOf(host_cache, std::ssize(names))};
  for (const std::string_view name : names) {
    LARDER_ASSIGN_OR_RETURN(Device opened, OpenDevice(name, options_.backends, pool()));
    GroupMember& member = group_.emplace_back(std::move(opened));
    Context& context = *member.device.context;
    LARDER_RETURN_IF_ERROR(context.MakeCurrent());
    LARDER_ASSIGN_OR_RETURN(
        member.rows, ps::RowCache::Create(context, *member.device.row_kernels, pool(), share));
  }
  return absl::OkStatus();
}

void Engine::ChoosePrecision() {
  const Precision asked = options_.precision;
  Precision& used = options_.precision;
  const ComputeKernels* const kernels = device_->compute_kernels.get();
  while (used != Precision::kFloat32 && (kernels == nullptr || !kernels->GainsFrom(used)))
    used = used == Precision::kInt8 ? Precision::kBfloat16 : Precision::kFloat32;
  if (used == asked) return;
  Warn(absl::StrCat(properties_.name, " has no instructions that Larder can use for ",
                    NameOf(asked), ", so dense layers run in ", NameOf(used)));
}

std::vector<DeviceReport> Engine::Devices() const {
  std::vector<DeviceReport> reports;
  for (const GroupMember& member : group_) {
    const Device& device = member.device;
    reports.push_back({.name = device.context->properties().name,
                       .computes_on_rows = device.row_kernels->computes_on_rows(),
                       .runs_kernels = &device == device_ && device.compute_kernels != nullptr});
  }
  return reports;
}

graph::Target Engine::target() const {
  graph::Target target = {
      .is_host = properties_.is_host,
      .supports = [kernels = device_->compute_kernels.get()](const KernelSpec& spec) {
        return kernels != nullptr && kernels->Supports(spec);
      }};
  for (const GroupMember& member : group_) target.group.push_back(member.device.features);
  target.features = absl::StrJoin(target.group, "; ");
  if (device_ != &group_.front().device)
    absl::StrAppend(&target.features, ", holding rows for ", device_->features);
  const bool holds_all_rows = group_.size() == 1 && device_ == &group_.front().device;
  target.table_row_alignment =
      holds_all_rows ? static_cast<int64_t>(properties_.slot_alignment) : 0;
  if (properties_.slot_alignment > sizeof(float))
    absl::StrAppend(&target.features, ", rows aligned to ", properties_.slot_alignment);
  target.precision = options_.precision;
  if (target.precision != Precision::kFloat32)
    absl::StrAppend(&target.features, ", layers in ", NameOf(target.precision));
  return target;
}

program::Machine Engine::MachineWith(absl::Span<program::RowSource* const> sources) const {
  program::Machine machine = {.host = host_,
                              .device = device_,
                              .pool = options_.pool,
                              .memory = options_.work_memory.get(),
                              .trace = options_.trace.get()};
  for (size_t i = 0; i < group_.size(); ++i)
    machine.group.push_back({&group_[i].device, sources.at(i)});
  return machine;
}

absl::StatusOr<fallback::OnnxRuntime> Engine::Fallback() const {
  const std::scoped_lock lock(fallback_mutex_);
  if (!fallback_.has_value()) {
    LARDER_ASSIGN_OR_RETURN(fallback_, fallback::OnnxRuntime::Open(options_.onnx_runtime_library));
  }
  return *fallback_;
}

absl::StatusOr<std::shared_ptr<const ps::Store>> Engine::OpenStore(const std::string& uri) const {
  if (options_.store != nullptr && options_.store->uri() == uri) return options_.store;
  if (const std::scoped_lock lock(stores_mutex_); auto open = stores_[uri].lock()) return open;
  // Without the lock, since a store that does not answer must not hold up the others.
  ps::StoreOptions store_options = options_.store_options;
  store_options.direct_io |= options_.direct_io;
  LARDER_ASSIGN_OR_RETURN(ps::Store opened,
                          ps::Store::Open(uri, options_.store_backends, store_options));
  auto store = std::make_shared<const ps::Store>(std::move(opened));
  const std::scoped_lock lock(stores_mutex_);
  stores_[uri] = store;
  return store;
}

void Engine::Warn(std::string_view text) const {
  if (options_.warn) options_.warn(text);
}

void Engine::WarnOfOverflow() const {
  for (const GroupMember& member : group_) {
    const Context& context = *member.device.context;
    const int64_t count = context.overflow_warnings();
    int64_t due = member.next_overflow_warning;
    if (count < due || !member.next_overflow_warning.compare_exchange_strong(due, 2 * count))
      continue;
    Warn(absl::StrCat(context.properties().name, " has reported numeric overflow ", count,
                      count == 1 ? " time" : " times"));
  }
}

}  // namespace larder
