#include "base/system.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"

namespace larder {
namespace {

std::vector<std::string> WordsOf(const std::string& path) {
  return absl::StrSplit(ReadFile(path).value_or(""), absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
}

// Parses the word at `index`. Empty if the word is missing, or is "max" or -1, which mean no limit.
std::optional<int64_t> NumberAt(const std::vector<std::string>& words, size_t index) {
  int64_t number = 0;
  if (index >= words.size() || !absl::SimpleAtoi(words[index], &number) || number < 0) return {};
  return number;
}

std::optional<int64_t> NumberIn(const std::string& path) { return NumberAt(WordsOf(path), 0); }

std::optional<int64_t> NumberAfter(std::string_view label, const std::string& path) {
  const std::vector<std::string> words = WordsOf(path);
  return NumberAt(words, std::ranges::find(words, label) - words.begin() + 1);
}

// The folders of the process's cgroup and its ancestors, any of which may hold the tightest limit.
// Pass an empty `controller` for cgroup v2, which has a single hierarchy.
std::vector<std::string> CgroupFolders(std::string_view root, std::string_view controller) {
  std::vector<std::string> folders;
  for (const std::string& line : WordsOf(absl::StrCat(root, "/proc/self/cgroup"))) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (!absl::StrContains(absl::StrCat(",", fields[1], ","), absl::StrCat(",", controller, ",")))
      continue;
    folders.push_back(absl::StrCat(root, "/sys/fs/cgroup/", controller, "/"));
    for (const std::string_view name : absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      folders.push_back(absl::StrCat(folders.back(), name, "/"));
    }
  }
  return folders;
}

}  // namespace

int UsableCores(std::string_view root) {
  cpu_set_t mask;
  int64_t cores = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
  const auto limit_to = [&](std::optional<int64_t> quota, std::optional<int64_t> period) {
    if (quota && period && *period > 0) cores = std::min(cores, (*quota + *period - 1) / *period);
  };
  for (const std::string& folder : CgroupFolders(root, "")) {
    const std::vector<std::string> words = WordsOf(folder + "cpu.max");
    limit_to(NumberAt(words, 0), NumberAt(words, 1));
  }
  for (const std::string& folder : CgroupFolders(root, "cpu")) {
    limit_to(NumberIn(folder + "cpu.cfs_quota_us"), NumberIn(folder + "cpu.cfs_period_us"));
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t AvailableMemory(std::string_view root) {
  const std::optional<int64_t> kib =
      NumberAfter("MemAvailable:", absl::StrCat(root, "/proc/meminfo"));
  int64_t bytes = kib ? *kib * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto limit_to = [&](const std::string& folder, const char* limit_file,
                            const char* usage_file, std::string_view prefix) {
    const std::optional<int64_t> limit = NumberIn(folder + limit_file);
    if (!limit) return;
    // Usage counts the page cache, which the kernel gives back on demand.
    int64_t used = NumberIn(folder + usage_file).value_or(0);
    for (const char* label : {"active_file", "inactive_file"}) {
      used -= NumberAfter(absl::StrCat(prefix, label), folder + "memory.stat").value_or(0);
    }
    bytes = std::min(bytes, *limit - std::max<int64_t>(used, 0));
  };
  for (const std::string& folder : CgroupFolders(root, "")) {
    // Past memory.high nothing is killed, but the kernel throttles the group's processes and
    // reclaims their memory, which costs more than a larger cache gains.
    limit_to(folder, "memory.high", "memory.current", "");
    limit_to(folder, "memory.max", "memory.current", "");
  }
  for (const std::string& folder : CgroupFolders(root, "memory")) {
    limit_to(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
  }
  return std::max<int64_t>(bytes, 0);
}

int64_t MemoryLimit(std::string_view root) {
  const std::optional<int64_t> kib = NumberAfter("MemTotal:", absl::StrCat(root, "/proc/meminfo"));
  int64_t bytes = kib ? *kib * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto limit_to = [&](const std::string& file) {
    bytes = std::min(bytes, NumberIn(file).value_or(bytes));
  };
  for (const std::string& folder : CgroupFolders(root, "")) {
    limit_to(folder + "memory.high");
    limit_to(folder + "memory.max");
  }
  for (const std::string& folder : CgroupFolders(root, "memory"))
    limit_to(folder + "memory.limit_in_bytes");
  for (const auto& [resource, label] :
       {std::pair(RLIMIT_AS, "VmSize:"), {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit;
    if (getrlimit(resource, &limit) != 0 || !std::in_range<int64_t>(limit.rlim_cur)) continue;
    const int64_t mapped = NumberAfter(label, "/proc/self/status").value_or(0) * 1024;
    bytes = std::min(bytes, static_cast<int64_t>(limit.rlim_cur) - mapped);
  }
  return std::max<int64_t>(bytes, 0);
}

// Reads VmHWM, because getrusage's peak carries over from the parent process.
int64_t PeakResidentBytes() {
  return NumberAfter("VmHWM:", "/proc/self/status").value_or(0) * 1024;
}

}  // namespace larder
