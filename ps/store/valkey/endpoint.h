// Reads where a Valkey store is, and how to be let in, from its URI and the environment.

#ifndef LARDER_PS_STORE_VALKEY_ENDPOINT_H_
#define LARDER_PS_STORE_VALKEY_ENDPOINT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/valkey/connection.h"
#include "ps/store/valkey/connection_pool.h"

namespace larder::ps::valkey {

struct Endpoint {
  // The beginnings of the URIs that Parse reads, such as "valkeys://".
  static std::vector<std::string> Prefixes();
  // InvalidArgument for a malformed URI, or a certificate that cannot be used.
  static absl::StatusOr<Endpoint> Parse(std::string_view uri);

  // The servers, or the Sentinels if there is a `sentinel_name`. Never empty.
  std::vector<Address> hosts;
  // The name under which the Sentinels monitor the primary.
  std::string sentinel_name;
  Access access;
  Access sentinel_access;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_ENDPOINT_H_
