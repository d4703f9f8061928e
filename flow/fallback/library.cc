#include "flow/fallback/library.h"

#include <map>
#include <mutex>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "flow/fallback/allocation_meter.h"

namespace larder::fallback {
namespace {

// The Python package carries its libraries under private names. By the plain name, dlopen would
// return the ONNX Runtime that another package has loaded, whatever its version.
SharedLibrary OpenPreferringPrivateCopy(const std::string& name) {
  constexpr std::string_view kTitle = "ONNX Runtime";
  if (!absl::StrContains(name, '/')) {
    SharedLibrary copy(kTitle, {absl::StrCat("larder-", name)});
    if (copy.status().ok()) return copy;
  }
  return {kTitle, {name}};
}

absl::StatusOr<const OrtApi*> LoadApi(const std::string& name) {
  SharedLibrary library = OpenPreferringPrivateCopy(name);
  auto* const entry = library.Find<decltype(OrtGetApiBase)>("OrtGetApiBase");
  LARDER_RETURN_IF_ERROR(library.status());
  const OrtApiBase& base = *entry();
  if (const OrtApi* api = base.GetApi(ORT_API_VERSION)) return api;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot use ", name, " as ONNX Runtime: it is version ", base.GetVersionString(),
                   ", and 1.", ORT_API_VERSION, " or later is needed"));
}

absl::StatusCode CodeOf(OrtErrorCode code, std::string_view message) {
  // Only the message distinguishes an unknown operator from the misuse of a known operator.
  if (absl::StrContains(message, "is not a registered function/op") ||
      absl::StrContains(message, "No Op registered for")) {
    return absl::StatusCode::kNotFound;
  }
  return code == ORT_NOT_IMPLEMENTED ? absl::StatusCode::kUnimplemented
                                     : absl::StatusCode::kInvalidArgument;
}

// The process has one environment for each copy of the library, so each copy is given the allocator
// once. Sessions and their values use it until the process ends.
absl::Status RegisterMeteredAllocator(const Library& library) {
  struct Metered : OrtAllocator {
    OrtMemoryInfo* info = nullptr;
  };
  static absl::NoDestructor<std::mutex> mutex;
  static absl::NoDestructor<std::map<const OrtApi*, Metered>> allocators;
  const OrtApi& api = library.api();
  const std::scoped_lock lock(*mutex);
  if (allocators->contains(&api)) return absl::OkStatus();
  Metered metered = {
      {.version = ORT_API_VERSION,
       .Alloc = [](OrtAllocator*, size_t size) { return AllocationMeter::Allocate(size); },
       .Free = [](OrtAllocator*, void* memory) { AllocationMeter::Free(memory); },
       .Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
         return static_cast<const Metered*>(self)->info;
       }}};
  LARDER_ASSIGN_OR_RETURN(
      metered.info,
      library.Get<OrtMemoryInfo*>(api.CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault));
  // This reference keeps the environment, and so the registration, from being released.
  LARDER_ASSIGN_OR_RETURN(OrtEnv* const environment,
                          library.Get<OrtEnv*>(api.CreateEnv, ORT_LOGGING_LEVEL_FATAL, "larder"));
  return library.Check(api.RegisterAllocator(environment, &((*allocators)[&api] = metered)));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Library>> Library::Open(const std::string& name) {
  LARDER_ASSIGN_OR_RETURN(const OrtApi* api, LoadApi(name));
  auto library = std::make_shared<Library>(*api);
  LARDER_ASSIGN_OR_RETURN(library->environment_, library->Make(api->ReleaseEnv, api->CreateEnv,
                                                               ORT_LOGGING_LEVEL_FATAL, "larder"));
  LARDER_ASSIGN_OR_RETURN(library->host_memory_,
                          library->Make(api->ReleaseMemoryInfo, api->CreateCpuMemoryInfo,
                                        OrtArenaAllocator, OrtMemTypeDefault));
  LARDER_ASSIGN_OR_RETURN(library->allocator_,
                          library->Get<OrtAllocator*>(api->GetAllocatorWithDefaultOptions));
  LARDER_RETURN_IF_ERROR(RegisterMeteredAllocator(*library));
  return library;
}

absl::Status Library::Check(OrtStatus* status) const {
  if (status == nullptr) return absl::OkStatus();
  const Owned<OrtStatus> owned(status, api_.ReleaseStatus);
  std::string message = absl::StrCat("ONNX Runtime: ", api_.GetErrorMessage(status));
  for (char& character : message) {
    if (absl::ascii_iscntrl(character)) character = ' ';
  }
  absl::RemoveExtraAsciiWhitespace(&message);
  return {CodeOf(api_.GetErrorCode(status), message), message};
}

}  // namespace larder::fallback
