#include "device/cuda/compiler.h"

#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "device/cuda/import.h"
#include "nvrtc.h"

namespace larder::cuda {
namespace {

constexpr char kCubinSection[] = "cubin";

std::string StartInOneLine(std::string_view log) {
  constexpr size_t kMaxLength = 600;
  std::string line = absl::StrReplaceAll(log.substr(0, kMaxLength), {{"\n", " "}});
  absl::RemoveExtraAsciiWhitespace(&line);
  return line;
}

}  // namespace

struct Compiler::Nvrtc {
  template <typename Function, typename... Arguments>
  absl::Status Call(Import<Function> Nvrtc::* function, Arguments... arguments) const {
    const nvrtcResult result = (this->*function).call(arguments...);
    if (result == NVRTC_SUCCESS) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat((this->*function).name, ": ", get_error_string.call(result)));
  }

  template <typename GetSize, typename Get>
  absl::StatusOr<std::string> Fetch(nvrtcProgram program, GetSize get_size, Get get) const {
    size_t size = 0;
    LARDER_RETURN_IF_ERROR(Call(get_size, program, &size));
    std::string bytes(size, '\0');
    LARDER_RETURN_IF_ERROR(Call(get, program, bytes.data()));
    return bytes;
  }

  // Returns the newest architecture that NVRTC supports and whose cubins run on this GPU, or 0. A
  // cubin runs on GPUs of the same major version and the same or a later minor version.
  absl::StatusOr<int> BestTargetFor(int architecture) const {
    int count = 0;
    LARDER_RETURN_IF_ERROR(Call(&Nvrtc::count_architectures, &count));
    std::vector<int> ascending(count);
    LARDER_RETURN_IF_ERROR(Call(&Nvrtc::get_architectures, ascending.data()));
    int best = 0;
    for (const int target : ascending) {
      if (target / 10 == architecture / 10 && target <= architecture) best = target;
    }
    return best;
  }

  SharedLibrary library;

  LARDER_IMPORT(get_error_string, nvrtcGetErrorString);
  LARDER_IMPORT(get_version, nvrtcVersion);
  LARDER_IMPORT(count_architectures, nvrtcGetNumSupportedArchs);
  LARDER_IMPORT(get_architectures, nvrtcGetSupportedArchs);
  LARDER_IMPORT(create, nvrtcCreateProgram);
  LARDER_IMPORT(destroy, nvrtcDestroyProgram);
  LARDER_IMPORT(compile, nvrtcCompileProgram);
  LARDER_IMPORT(get_log_size, nvrtcGetProgramLogSize);
  LARDER_IMPORT(get_log, nvrtcGetProgramLog);
  LARDER_IMPORT(get_cubin_size, nvrtcGetCUBINSize);
  LARDER_IMPORT(get_cubin, nvrtcGetCUBIN);
};

absl::StatusOr<Compiler> Compiler::Load(absl::Span<const std::string> files, int architecture,
                                        CompileCacheOptions cache) {
  const auto nvrtc = std::make_shared<const Nvrtc>(Nvrtc{SharedLibrary("NVRTC", files)});
  LARDER_RETURN_IF_ERROR(nvrtc->library.status());
  int major = 0;
  int minor = 0;
  LARDER_RETURN_IF_ERROR(nvrtc->Call(&Nvrtc::get_version, &major, &minor));
  const std::string version = absl::StrCat("NVRTC ", major, ".", minor);
  LARDER_ASSIGN_OR_RETURN(const int target, nvrtc->BestTargetFor(architecture));
  if (target == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(version, " cannot compile for this card, which is sm_", architecture));
  }

  Compiler compiler(std::move(cache));
  compiler.nvrtc_ = nvrtc;
  // Multiplies and adds are not fused, so that each rounds as on the CPU. A kernel that wants a
  // fused multiply-add calls fma().
  compiler.options_ = {absl::StrCat("--gpu-architecture=sm_", target), "--std=c++17",
                       "--fmad=false",
                       // Without this, NVRTC treats a generic lambda as host code.
                       "--device-as-default-execution-space"};
  // NVRTC reports no patch version, so the key includes the library's file name, which has it.
  compiler.key_.AddString("compiler", absl::StrCat(version, " ", nvrtc->library.FileName()))
      .AddString("architecture", absl::StrCat("sm_", target))
      .AddString("options", absl::StrJoin(compiler.options_, " "));
  for (const KernelHeader& header : KernelHeaders()) compiler.key_.AddBytes("headers", header.text);
  return compiler;
}

absl::StatusOr<std::string> Compiler::Compile(const KernelSource& source) const {
  const CompileRequest request = {.accept =
                                      [](const Sections& sections) {
                                        return sections.contains(kCubinSection)
                                                   ? absl::OkStatus()
                                                   : absl::DataLossError("it holds no cubin");
                                      },
                                  .label = absl::StrCat("CUDA kernel ", source.name)};
  absl::StatusOr<CompileResult> result = cache_.GetOrCompile(
      CompileKey(key_).AddBytes("source", source.text), [&] { return RunNvrtc(source); }, request);
  if (!result.ok()) return Annotate(result.status(), request.label);
  return std::move(result->sections[kCubinSection]);
}

absl::StatusOr<Sections> Compiler::RunNvrtc(const KernelSource& source) const {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const KernelHeader& header : KernelHeaders()) {
    paths.push_back(header.path);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  LARDER_RETURN_IF_ERROR(nvrtc_->Call(&Nvrtc::create, &program, source.text.c_str(), "kernel.cu",
                                      static_cast<int>(paths.size()), texts.data(), paths.data()));
  const absl::Cleanup destroy = [&] { nvrtc_->destroy.call(&program); };

  std::vector<const char*> options;
  for (const std::string& option : options_) options.push_back(option.c_str());
  const absl::Status status =
      nvrtc_->Call(&Nvrtc::compile, program, static_cast<int>(options.size()), options.data());
  if (!status.ok()) {
    const std::string log =
        nvrtc_->Fetch(program, &Nvrtc::get_log_size, &Nvrtc::get_log).value_or("no log");
    return absl::InternalError(absl::StrCat(status.message(), ": ", StartInOneLine(log.c_str())));
  }
  LARDER_ASSIGN_OR_RETURN(std::string cubin,
                          nvrtc_->Fetch(program, &Nvrtc::get_cubin_size, &Nvrtc::get_cubin));
  return Sections{{kCubinSection, std::move(cubin)}};
}

}  // namespace larder::cuda
