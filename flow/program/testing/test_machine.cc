#include "flow/program/testing/test_machine.h"

#include <cstring>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "base/status.h"
#include "device/cpu/backend.h"

namespace larder::program {
namespace {

absl::Status MakeUpWeight(std::string_view /*name*/, const TensorView& into) {
  if (into.type == DType::kFloat32) {
    auto* values = static_cast<float*>(into.data);
    std::iota(values, values + into.element_count(), 1.0F);
  } else {
    std::memset(into.data, 0, into.element_count() * SizeOf(into.type));
  }
  return absl::OkStatus();
}

}  // namespace

class FakeRowSource::Holder final : public RowHolder {
 public:
  explicit Holder(FakeRowSource& source) : source_(source) {}

  absl::Status Hold(absl::Span<const RowRequest> requests, Stream& stream,
                    absl::Span<RowList> rows) override {
    CHECK(!std::exchange(holding_, true));
    ++source_.holding_;
    for (size_t i = 0; i < requests.size(); ++i) {
      const Rows& table = source_.tables_.at(requests[i].table);
      const absl::Span<const int64_t> ids = requests[i].ids;
      for (const int64_t id : ids) CHECK(id == kNoRow || (id >= 0 && id < table.count)) << id;
      const size_t bytes = ids.size() * sizeof(int64_t);
      LARDER_ASSIGN_OR_RETURN(ids_.emplace_back(), source_.context_.Allocate(bytes));
      if (bytes > 0) stream.Copy(CopyKind::kHostToDevice, ids_.back().data(), ids.data(), bytes);
      rows[i] = {.base = reinterpret_cast<uintptr_t>(table.memory.data()),
                 .stride = table.stride,
                 .indices = reinterpret_cast<const int64_t*>(ids_.back().data()),
                 .count = std::ssize(ids)};
    }
    return absl::OkStatus();
  }

  void Release() override {
    if (std::exchange(holding_, false)) --source_.holding_;
    ids_.clear();
  }

 private:
  FakeRowSource& source_;
  bool holding_ = false;
  std::vector<larder::Buffer> ids_;
};

absl::Status FakeRowSource::Add(const Table& table) {
  std::vector<float> values;
  for (int64_t row = 0; row < table.rows(); ++row) {
    for (int64_t i = 0; i < table.width(); ++i) values.push_back(static_cast<float>(10 * row + i));
  }
  const size_t bytes = values.size() * sizeof(float);
  LARDER_ASSIGN_OR_RETURN(larder::Buffer memory, context_.Allocate(bytes));
  Stream& stream = context_.default_stream();
  if (bytes > 0) stream.Copy(CopyKind::kHostToDevice, memory.data(), values.data(), bytes);
  tables_.push_back({std::move(memory), table.rows(), table.width() * int64_t{sizeof(float)}});
  return stream.Synchronize();
}

absl::StatusOr<std::unique_ptr<RowHolder>> FakeRowSource::NewHolder() {
  return std::make_unique<Holder>(*this);
}

void FakeRowSource::Prefetch(absl::Span<const RowRequest> requests) {
  for (const RowRequest& request : requests) {
    prefetched_.emplace_back(request.ids.begin(), request.ids.end());
  }
}

TestMachine::TestMachine(const Backend& backend)
    : host_(CpuBackend().open(0, pool_).value()),
      device_(backend.open(0, pool_).value()),
      rows_(*device_.context) {}

absl::Status TestMachine::Load(Program program) { return Load(std::move(program), MakeUpWeight); }

absl::Status TestMachine::Load(Program program, WeightReader read_weight) {
  if (program.devices().empty()) program.add_devices(device_.features);
  const Machine machine = {.host = &host_,
                           .device = &device_,
                           .pool = &pool_,
                           .memory = &memory_,
                           .group = {{&device_, &rows_}}};
  LARDER_ASSIGN_OR_RETURN(executable_,
                          Executable::Create(std::move(program), machine, read_weight));
  for (const Table& table : executable_->program().tables()) {
    LARDER_RETURN_IF_ERROR(rows_.Add(table));
  }
  return absl::OkStatus();
}

}  // namespace larder::program
