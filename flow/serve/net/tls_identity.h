// The certificate and key that a TLS server needs.

#ifndef LARDER_FLOW_SERVE_NET_TLS_IDENTITY_H_
#define LARDER_FLOW_SERVE_NET_TLS_IDENTITY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

struct ssl_ctx_st;

namespace larder::serve {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// Copies share the OpenSSL contexts. Thread-safe once loaded.
struct TlsIdentity {
  // Both files are in PEM format. Fails as ReadFile does, or with InvalidArgument, naming the file,
  // if the certificate or the key cannot be used.
  static absl::StatusOr<TlsIdentity> Load(const std::string& certificate_path,
                                          const std::string& key_path);

  TlsContext for_http1;
  // This one agrees on HTTP/2 during the handshake, which gRPC's clients insist on.
  TlsContext for_http2;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_TLS_IDENTITY_H_
