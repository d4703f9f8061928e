// The double of NVRTC. It compiles the same source for the host, with the build's own compiler.

#include "nvrtc.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "device/cuda/testing/machine.h"
#include "device/cuda/testing/module_interface.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
struct _nvrtcProgram {
  std::map<std::string, std::string> files;  // By path.
  std::string log;
  std::string image;
};

namespace larder::cuda_double {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

constexpr char kMainFile[] = "main.cc";
constexpr int kArchitectures[] = {80, 90};

const Files::value_type kPrelude[] = {
#include "device/cuda/testing/prelude.inc"
};

nvrtcResult Enter(const char* name) {
  return ApiCall(name).fails() ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

// Exports a KernelInfo for each "__launch_bounds__(THREADS) NAME(".
std::string WithKernelInfo(std::string_view source) {
  constexpr std::string_view kMark = "__launch_bounds__(";
  std::string text = "#include \"device/cuda/testing/host_prelude.cuh\"\n";
  text.append(source).append("\nnamespace larder::cuda {\n");
  for (size_t mark; (mark = source.find(kMark)) != std::string_view::npos;) {
    source.remove_prefix(mark + kMark.size());
    const size_t name = source.find(") ") + 2;
    text.append("LARDER_DESCRIBE(").append(source.substr(name, source.find('(') - name));
    text.append(", ").append(source.substr(0, name)).append("\n");
  }
  return text + "}\n";
}

std::string Read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Returns the shared object, or nothing.
std::string RunCompiler(const Files& files, std::string& log) {
  const char* const test_folder = std::getenv("TEST_TMPDIR");
  std::string folder =
      (test_folder != nullptr ? test_folder : fs::temp_directory_path()) / "XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) Violation("cannot make %s", folder.c_str());
  for (const auto& [name, text] : files) {
    const fs::path path = fs::path(folder) / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  const std::string main = folder + "/" + kMainFile;
  const std::string output = folder + "/module.so";
  const std::string log_path = folder + "/log";
  const std::string scratch = "TMPDIR=" + folder;
  // clang-format off
  const char* const command[] = {
      LARDER_HOST_COMPILER, "-std=c++17", "-O0", "-pipe", "-shared", "-fPIC", "-nostdinc",
      "-nostdlib", "-fno-exceptions", "-fno-use-linker-plugin", "-fvisibility=hidden",
      "-I", folder.c_str(), main.c_str(), "-o", output.c_str(), nullptr};
  // clang-format on
  const char* const environment[] = {scratch.c_str(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_path.c_str(), O_WRONLY | O_CREAT,
                                   0600);
  pid_t child = 0;
  if (posix_spawn(&child, command[0], &actions, nullptr, const_cast<char* const*>(command),
                  const_cast<char* const*>(environment)) != 0) {
    Violation("cannot run %s", command[0]);
  }
  posix_spawn_file_actions_destroy(&actions);
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  log = Read(log_path);
  std::string object = status == 0 ? Read(output) : "";
  fs::remove_all(folder);
  return object;
}

// Compiles equal files once in a process.
std::string Compile(const Files& files, std::string& log) {
  static std::mutex mutex;
  static std::map<Files, std::string> objects;
  const std::scoped_lock lock(mutex);
  std::string& object = objects[files];
  if (object.empty()) object = RunCompiler(files, log);
  return object;
}

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(nvrtcResult result) {
  return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR";
}

// No real release has this version, so a compile cache never confuses the double's output with real
// cubins.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 999;
  return Enter(__func__);
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(kArchitectures);
  return Enter(__func__);
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return Enter(__func__);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int header_count, const char* const* headers,
                               const char* const* paths) {
  if (const nvrtcResult result = Enter(__func__); result != NVRTC_SUCCESS) return result;
  *program = new _nvrtcProgram{.files = {std::begin(kPrelude), std::end(kPrelude)}};
  (*program)->files[kMainFile] = WithKernelInfo(source);
  for (int i = 0; i < header_count; ++i) (*program)->files[paths[i]] = headers[i];
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete std::exchange(*program, nullptr);
  return Enter(__func__);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  if (const nvrtcResult result = Enter(__func__); result != NVRTC_SUCCESS) return result;
  constexpr std::string_view kTarget = "--gpu-architecture=sm_";
  ImageHeader header = {ImageHeader::kMagic};
  bool fuses = true;
  for (const std::string_view option : std::vector<std::string_view>(options, options + count)) {
    if (option.starts_with(kTarget)) {
      header.architecture = std::atoi(option.data() + kTarget.size());
    } else if (option == "--fmad=false") {
      fuses = false;
    } else if (option != "--std=c++17" && option != "--device-as-default-execution-space") {
      Violation("the option %s is not imitated", option.data());
    }
  }
  if (fuses) Violation("fused multiply-adds, which are the default, are not imitated");
  if (std::ranges::count(kArchitectures, header.architecture) == 0) {
    return NVRTC_ERROR_INVALID_OPTION;
  }
  const std::string object = Compile(program->files, program->log);
  if (object.empty()) return NVRTC_ERROR_COMPILATION;
  header.size = object.size();
  program->image = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + object;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  *size = program->log.size() + 1;
  return Enter(__func__);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return Enter(__func__);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->image.size();
  return Enter(__func__);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  std::ranges::copy(program->image, image);
  return Enter(__func__);
}

}  // extern "C"

}  // namespace larder::cuda_double
