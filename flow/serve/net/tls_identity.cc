#include "flow/serve/net/tls_identity.h"

#include <array>
#include <cstddef>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "openssl/err.h"
#include "openssl/ssl.h"

namespace larder::serve {
namespace {

constexpr size_t kMaxPemBytes = 1 << 20;

absl::Status TlsError(const std::string& path, std::string_view what) {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": ", what, ": ", reason != nullptr ? reason : "unknown cause"));
}

// Without this callback, OpenSSL would prompt at the terminal for an encrypted key's password.
int NoPassword(char*, int, int, void*) { return -1; }

int ChooseHttp2(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                const unsigned char* offered, unsigned offered_size, void*) {
  static constexpr std::array<unsigned char, 3> kHttp2 = {2, 'h', '2'};
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                            kHttp2.data(), kHttp2.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

absl::StatusOr<TlsContext> LoadContext(const std::string& certificate_path,
                                       const std::string& key_path) {
  TlsContext owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  if (context == nullptr) return TlsError(certificate_path, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_default_passwd_cb(context, NoPassword);
  if (SSL_CTX_use_certificate_chain_file(context, certificate_path.c_str()) != 1) {
    return TlsError(certificate_path, "is not a usable PEM certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_path.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return TlsError(key_path, "is not the certificate's key, in PEM and without a password");
  }
  return owner;
}

}  // namespace

absl::StatusOr<TlsIdentity> TlsIdentity::Load(const std::string& certificate_path,
                                              const std::string& key_path) {
  // OpenSSL would not say why it cannot read a file, and would read an endless one.
  LARDER_RETURN_IF_ERROR(ReadFile(certificate_path, kMaxPemBytes).status());
  LARDER_RETURN_IF_ERROR(ReadFile(key_path, kMaxPemBytes).status());
  TlsIdentity identity;
  LARDER_ASSIGN_OR_RETURN(identity.for_http1, LoadContext(certificate_path, key_path));
  LARDER_ASSIGN_OR_RETURN(identity.for_http2, LoadContext(certificate_path, key_path));
  SSL_CTX_set_alpn_select_cb(identity.for_http2.get(), ChooseHttp2, nullptr);
  return identity;
}

}  // namespace larder::serve
