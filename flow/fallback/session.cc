#include "flow/fallback/session.h"

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/fallback/convert.h"
#include "flow/fallback/library.h"

namespace larder::fallback {
namespace {

// The names of a session's inputs or outputs, in the form that its Run takes.
struct Names {
  std::vector<std::shared_ptr<char>> owners;
  std::vector<const char*> pointers;
};

absl::StatusOr<Names> ReadNames(const Library& library, const OrtSession* session,
                                decltype(OrtApi::SessionGetInputCount) get_count,
                                decltype(OrtApi::SessionGetInputName) get_name) {
  LARDER_ASSIGN_OR_RETURN(const size_t count, library.Get<size_t>(get_count, session));
  OrtAllocator* const allocator = library.allocator();
  Names names;
  for (size_t i = 0; i < count; ++i) {
    LARDER_ASSIGN_OR_RETURN(char* const name, library.Get<char*>(get_name, session, i, allocator));
    names.owners.emplace_back(name, [allocator](char* text) { allocator->Free(allocator, text); });
    names.pointers.push_back(name);
  }
  return names;
}

class CpuSession final : public Session {
 public:
  CpuSession(std::shared_ptr<const Library> library, Owned<OrtSession> session, Names inputs,
             Names outputs)
      : library_(std::move(library)),
        session_(std::move(session)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  absl::StatusOr<std::vector<ValueType>> OutputTypes() const override {
    const OrtApi& api = library_->api();
    std::vector<ValueType> types(outputs_.pointers.size());
    for (size_t i = 0; i < types.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(
          const auto info,
          library_->Make(api.ReleaseTypeInfo, api.SessionGetOutputTypeInfo, session_.get(), i));
      LARDER_ASSIGN_OR_RETURN(types[i], TypeOf(*library_, *info));
    }
    return types;
  }

  absl::StatusOr<std::vector<SessionValue>> Run(
      absl::Span<const SessionValue> inputs) const override {
    if (inputs.size() != inputs_.pointers.size()) {
      return absl::InvalidArgumentError(absl::StrCat("the subgraph takes ", inputs_.pointers.size(),
                                                     " inputs, not ", inputs.size()));
    }
    const OrtApi& api = library_->api();
    std::vector<std::shared_ptr<OrtValue>> converted;
    std::vector<const OrtValue*> arguments;
    for (const SessionValue& input : inputs) {
      LARDER_ASSIGN_OR_RETURN(converted.emplace_back(), ToOrtValue(*library_, input));
      arguments.push_back(converted.back().get());
    }
    std::vector<OrtValue*> results(outputs_.pointers.size());
    LARDER_RETURN_IF_ERROR(library_->Check(
        api.Run(session_.get(), nullptr, inputs_.pointers.data(), arguments.data(),
                arguments.size(), outputs_.pointers.data(), results.size(), results.data())));

    std::vector<std::shared_ptr<OrtValue>> owned;
    for (OrtValue* result : results) owned.emplace_back(result, api.ReleaseValue);
    std::vector<SessionValue> outputs(owned.size());
    for (size_t i = 0; i < owned.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(outputs[i], FromOrtValue(*library_, std::move(owned[i])));
    }
    return outputs;
  }

 private:
  const std::shared_ptr<const Library> library_;
  const Owned<OrtSession> session_;
  const Names inputs_;
  const Names outputs_;
};

}  // namespace

absl::StatusOr<OnnxRuntime> OnnxRuntime::Open(const std::string& library) {
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Library> opened, Library::Open(library));
  return OnnxRuntime(std::move(opened));
}

absl::StatusOr<std::unique_ptr<Session>> OnnxRuntime::NewSession(
    std::string_view model, const SessionOptions& options) const {
  const Library& library = *library_;
  const OrtApi& api = library.api();
  LARDER_ASSIGN_OR_RETURN(const auto settings,
                          library.Make(api.ReleaseSessionOptions, api.CreateSessionOptions));
  LARDER_RETURN_IF_ERROR(library.Check(api.SetIntraOpNumThreads(settings.get(), options.threads)));
  // Spinning would take the cores from the program that runs next.
  LARDER_RETURN_IF_ERROR(library.Check(
      api.AddSessionConfigEntry(settings.get(), "session.intra_op.allow_spinning", "0")));
  // The default arena would escape the memory budget, and would never shrink. Constant folding
  // would escape it too, and is seldom of use, since the compiler has folded all that it knows.
  LARDER_RETURN_IF_ERROR(
      library.Check(api.AddSessionConfigEntry(settings.get(), "session.use_env_allocators", "1")));
  LARDER_RETURN_IF_ERROR(library.Check(api.AddSessionConfigEntry(
      settings.get(), "optimization.disable_specified_optimizers", "ConstantFolding")));
  // ONNX Runtime would keep a memory pattern for each set of input shapes, without bound, and the
  // lengths of bags differ in each request.
  LARDER_RETURN_IF_ERROR(library.Check(api.DisableMemPattern(settings.get())));
  LARDER_RETURN_IF_ERROR(library.Check(api.SetSessionGraphOptimizationLevel(
      settings.get(), options.optimize ? ORT_ENABLE_ALL : ORT_DISABLE_ALL)));
  LARDER_ASSIGN_OR_RETURN(auto session, library.Make(api.ReleaseSession, api.CreateSessionFromArray,
                                                     library.environment(), model.data(),
                                                     model.size(), settings.get()));
  LARDER_ASSIGN_OR_RETURN(Names inputs, ReadNames(library, session.get(), api.SessionGetInputCount,
                                                  api.SessionGetInputName));
  LARDER_ASSIGN_OR_RETURN(
      Names outputs,
      ReadNames(library, session.get(), api.SessionGetOutputCount, api.SessionGetOutputName));
  return std::make_unique<CpuSession>(library_, std::move(session), std::move(inputs),
                                      std::move(outputs));
}

}  // namespace larder::fallback
