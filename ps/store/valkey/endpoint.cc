#include "ps/store/valkey/endpoint.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace larder::ps::valkey {
namespace {

constexpr int kSentinelPort = 26379;

struct Scheme {
  std::string_view prefix;
  bool tls = false;
  bool sentinel = false;
};

constexpr std::array<Scheme, 8> kSchemes = {{
    {.prefix = "valkey://"},
    {.prefix = "valkeys://", .tls = true},
    {.prefix = "valkey+sentinel://", .sentinel = true},
    {.prefix = "valkeys+sentinel://", .tls = true, .sentinel = true},
    {.prefix = "redis://"},
    {.prefix = "rediss://", .tls = true},
    {.prefix = "redis+sentinel://", .sentinel = true},
    {.prefix = "rediss+sentinel://", .tls = true, .sentinel = true},
}};

std::string FromEnvironment(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

Access AccessFromEnvironment(const std::string& prefix, const std::optional<TlsContext>& tls) {
  return {.user = FromEnvironment(prefix + "USER"),
          .password = FromEnvironment(prefix + "PASSWORD"),
          .password_variable = prefix + "PASSWORD",
          .tls = tls};
}

absl::StatusOr<TlsContext> TlsFromEnvironment() {
  return TlsContext::Load({.ca_file = FromEnvironment("LARDER_STORE_TLS_CA_FILE"),
                           .certificate_file = FromEnvironment("LARDER_STORE_TLS_CERT_FILE"),
                           .key_file = FromEnvironment("LARDER_STORE_TLS_KEY_FILE"),
                           .server_name = FromEnvironment("LARDER_STORE_TLS_NAME")});
}

}  // namespace

std::vector<std::string> Endpoint::Prefixes() {
  std::vector<std::string> prefixes;
  prefixes.reserve(kSchemes.size());
  for (const Scheme& scheme : kSchemes) prefixes.emplace_back(scheme.prefix);
  return prefixes;
}

absl::StatusOr<Endpoint> Endpoint::Parse(std::string_view uri) {
  const auto* const scheme = std::ranges::find_if(
      kSchemes, [&](const Scheme& each) { return uri.starts_with(each.prefix); });
  if (scheme == kSchemes.end()) return absl::InvalidArgumentError("it is no Valkey store");
  std::string_view hosts = absl::StripSuffix(uri.substr(scheme->prefix.size()), "/");
  Endpoint endpoint;
  if (scheme->sentinel) {
    const size_t slash = hosts.find('/');
    if (slash == hosts.npos || slash + 1 == hosts.size()) {
      return absl::InvalidArgumentError(absl::StrCat("it lacks the name of the primary, as in ",
                                                     scheme->prefix, "HOST:PORT/NAME"));
    }
    endpoint.sentinel_name = hosts.substr(slash + 1);
    hosts = hosts.substr(0, slash);
  }
  for (const std::string_view host : absl::StrSplit(hosts, ',')) {
    LARDER_ASSIGN_OR_RETURN(
        endpoint.hosts.emplace_back(),
        Address::Parse(host, scheme->sentinel ? kSentinelPort : Address::kDefaultPort));
  }
  std::optional<TlsContext> tls;
  if (scheme->tls) {
    LARDER_ASSIGN_OR_RETURN(tls, TlsFromEnvironment());
  }
  endpoint.access = AccessFromEnvironment("LARDER_STORE_", tls);
  endpoint.sentinel_access = AccessFromEnvironment("LARDER_STORE_SENTINEL_", tls);
  return endpoint;
}

}  // namespace larder::ps::valkey
