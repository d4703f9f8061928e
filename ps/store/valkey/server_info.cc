#include "ps/store/valkey/server_info.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace larder::ps::valkey {
namespace {

int64_t NumberOf(std::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

}  // namespace

ServerInfo::ServerInfo(std::string_view reply) {
  for (const std::string_view line : absl::StrSplit(reply, "\r\n")) {
    if (const size_t colon = line.find(':'); colon != line.npos)
      fields_.emplace(line.substr(0, colon), line.substr(colon + 1));
  }
}

std::string_view ServerInfo::Field(std::string_view name) const {
  const auto found = fields_.find(name);
  if (found == fields_.end()) return "";
  return found->second;
}

bool ServerInfo::MayEvictAnyKey() const {
  return NumberOf(Field("maxmemory")) > 0 && eviction_policy().starts_with("allkeys");
}

int64_t ServerInfo::replication_offset() const { return NumberOf(Field("master_repl_offset")); }

// Each replica has a line such as "slave0:ip=10.0.0.2,port=6379,state=online,offset=4711,lag=0".
bool ServerInfo::ReplicasHaveReached(int64_t offset) const {
  for (int i = 0;; ++i) {
    const std::string_view line = Field(absl::StrCat("slave", i));
    if (line.empty()) return true;
    std::map<std::string_view, std::string_view> replica =
        absl::StrSplit(line, absl::ByAnyChar(",="));
    if (replica["state"] == "online" && NumberOf(replica["offset"]) < offset) return false;
  }
}

}  // namespace larder::ps::valkey
