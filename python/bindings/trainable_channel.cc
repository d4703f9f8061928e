#include "python/bindings/trainable_channel.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/bindings/trainable_handle.h"

namespace larder::python {
namespace {

// Runs each collective by calling a Python function, which the Python object keeps alive.
class PythonCommunicator final : public ps::Communicator {
 public:
  PythonCommunicator(size_t rank, size_t size, nb::handle all_to_all)
      : rank_(rank), size_(size), all_to_all_(all_to_all) {}

  size_t rank() const override { return rank_; }
  size_t size() const override { return size_; }

  absl::Status AllToAll(std::string_view call, Buffer send, Buffer receive) override {
    const nb::gil_scoped_acquire gil;
    // A signal handler may have raised already, and the other workers must still hear of that.
    std::optional<nb::python_error> raised;
    if (PyErr_Occurred() != nullptr) raised.emplace();
    absl::Status status;
    try {
      all_to_all_(TextOf(call), ViewOf(send), SizesOf(send), ViewOf(receive), SizesOf(receive));
    } catch (nb::python_error& error) {
      status = absl::UnavailableError(absl::StrCat("the workers lost touch during ", call));
      if (!raised) raised.emplace(std::move(error));
    }
    // The exception stays in the thread's state until RunWithoutGil throws it.
    if (raised) raised->restore();
    return status;
  }

 private:
  static nb::object ViewOf(const Buffer& buffer) {
    PyObject* const view = PyMemoryView_FromMemory(reinterpret_cast<char*>(buffer.bytes.data()),
                                                   std::ssize(buffer.bytes), PyBUF_WRITE);
    if (view == nullptr) throw nb::python_error();
    return nb::steal(view);
  }

  static std::vector<size_t> SizesOf(const Buffer& buffer) {
    return {buffer.sizes.begin(), buffer.sizes.end()};
  }

  const size_t rank_;
  const size_t size_;
  const nb::handle all_to_all_;
};

ps::Channel& ChannelOf(const ChannelHandle& handle) {
  RefuseSignalHandler();
  return *handle.get();
}

void CreateChannel(ChannelHandle* self, size_t rank, size_t size, nb::handle all_to_all) {
  if (rank >= size) throw nb::value_error("there is no such rank");
  new (self) ChannelHandle(
      std::make_shared<ps::Channel>(std::make_unique<PythonCommunicator>(rank, size, all_to_all)));
}

void FailOtherRanks(const ChannelHandle& self, const std::string& error) {
  ps::Channel& channel = ChannelOf(self);
  RunWithoutGil([&] {
    const auto lock = channel.Lock();
    channel.Fail(absl::FailedPreconditionError(error));
  });
}

void EndLeading(const ChannelHandle& self, const nb::bytes& result) {
  ps::Channel& channel = ChannelOf(self);
  const std::string outcome(result.c_str(), result.size());
  Call([&] { return ps::ShardedTables::EndLead(channel, outcome); });
}

// The caller raises its own error.
void AbandonLeading(const ChannelHandle& self, const std::string& error) {
  ps::Channel& channel = ChannelOf(self);
  RunWithoutGil([&] {
    ps::ShardedTables::EndLead(channel, absl::FailedPreconditionError(error)).IgnoreError();
  });
}

nb::bytes FollowLeader(const ChannelHandle& self,
                       const std::vector<const TrainableHandle*>& handles) {
  ps::Channel& channel = ChannelOf(self);
  std::vector<ps::ShardedTables*> tables;
  for (const TrainableHandle* const handle : handles) {
    ps::ShardedTables* const each = handle == nullptr ? nullptr : handle->get()->sharded.get();
    if (each == nullptr || &each->channel() != &channel)
      throw nb::value_error("the tables are not sharded over this channel");
    tables.push_back(each);
  }
  const std::string result = Call([&] { return ps::ShardedTables::Follow(channel, tables); });
  return nb::bytes(result.data(), result.size());
}

}  // namespace

void RefuseSignalHandler() {
  if (!IsInSignalHandler()) return;
  ValueOrRaise(absl::FailedPreconditionError(
      "a signal handler cannot use Larder's tables while it interrupts a call of Larder's"));
}

void DefineChannel(nb::module_ trainable) {
  nb::class_<ChannelHandle>(trainable, "Channel")
      .def("__init__", CreateChannel, nb::keep_alive<1, 4>())
      .def("fail", FailOtherRanks)
      .def("leads", [](const ChannelHandle& self) { return self.get()->leads(); })
      .def("lead",
           [](const ChannelHandle& self) {
             Call([&channel = ChannelOf(self)] { return ps::ShardedTables::Lead(channel); });
           })
      .def("end_lead", EndLeading)
      .def("abandon_lead", AbandonLeading)
      .def("follow", FollowLeader);
}

}  // namespace larder::python
