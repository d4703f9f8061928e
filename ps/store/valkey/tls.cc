#include "ps/store/valkey/tls.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "openssl/err.h"
#include "openssl/ssl.h"
#include "openssl/x509v3.h"

namespace larder::ps::valkey {
namespace {

// The most data that one TLS record holds.
constexpr size_t kRecordBytes = 16 << 10;

// Describes this thread's oldest OpenSSL error, and clears them all.
std::string TakeReason() {
  const auto error = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* const reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown cause";
}

absl::Status UnusableFile(std::string_view path, std::string_view expected) {
  return absl::InvalidArgumentError(absl::StrCat(path, " is not ", expected, ": ", TakeReason()));
}

absl::Status CannotSetUp() {
  return absl::UnavailableError(absl::StrCat("cannot set up TLS: ", TakeReason()));
}

// OpenSSL's own default is a folder of the machine that built Larder, so the distributions' bundles
// come first, unless OpenSSL's variables name another place.
void TrustSystemAuthorities(SSL_CTX* context) {
  constexpr std::array kBundles = {"/etc/ssl/certs/ca-certificates.crt",
                                   "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                   "/etc/ssl/cert.pem"};
  const auto load = [&](const char* path) { return SSL_CTX_load_verify_file(context, path) == 1; };
  const bool named =
      std::getenv("SSL_CERT_FILE") != nullptr || std::getenv("SSL_CERT_DIR") != nullptr;
  if (named || std::ranges::none_of(kBundles, load)) SSL_CTX_set_default_verify_paths(context);
  ERR_clear_error();
}

absl::Status LoadIdentity(SSL_CTX* context, const TlsOptions& options) {
  // Without this callback, OpenSSL would prompt at the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, options.certificate_file.c_str()) != 1)
    return UnusableFile(options.certificate_file, "a PEM certificate");
  const std::string& key = options.key_file.empty() ? options.certificate_file : options.key_file;
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return UnusableFile(key, "the certificate's key, in PEM and without a password");
  return absl::OkStatus();
}

// Whether OpenSSL's oldest error is an alert with which a server refuses a client's certificate.
// Under TLS 1.2, a missing certificate is a plain handshake failure.
bool ServerRefusedCertificate() {
  constexpr std::array kAlerts = {
      SSL_AD_BAD_CERTIFICATE,      SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_CERTIFICATE_REVOKED,
      SSL_AD_CERTIFICATE_EXPIRED,  SSL_AD_CERTIFICATE_UNKNOWN,     SSL_AD_UNKNOWN_CA,
      SSL_AD_CERTIFICATE_REQUIRED, SSL_AD_DECRYPT_ERROR,           SSL_AD_HANDSHAKE_FAILURE};
  return std::ranges::count(kAlerts, ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET) > 0;
}

}  // namespace

TlsSession::TlsSession(SSL* session) : session_(session, SSL_free) {}

bool TlsSession::established() const { return SSL_is_init_finished(session_.get()) == 1; }

absl::Status TlsSession::StatusOf(int result) const {
  // After an orderly end of the session, the caller finds the socket closed.
  if (const int error = SSL_get_error(session_.get(), result);
      error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN)
    return absl::OkStatus();
  if (const auto verdict = SSL_get_verify_result(session_.get()); verdict != X509_V_OK) {
    ERR_clear_error();
    const bool misnamed =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    return absl::UnauthenticatedError(absl::StrCat(
        "the server's certificate is not valid: ", X509_verify_cert_error_string(verdict), "; see ",
        misnamed ? "LARDER_STORE_TLS_NAME" : "LARDER_STORE_TLS_CA_FILE"));
  }
  if (ServerRefusedCertificate()) {
    return absl::UnauthenticatedError(
        absl::StrCat("the server refused the TLS handshake: ", TakeReason(),
                     "; see LARDER_STORE_TLS_CERT_FILE"));
  }
  return absl::UnavailableError(absl::StrCat("TLS failed: ", TakeReason()));
}

void TlsSession::TakeOutput(std::string& wire) {
  BIO* const output = SSL_get_wbio(session_.get());
  char* bytes = nullptr;
  if (const auto size = BIO_get_mem_data(output, &bytes); size > 0) {
    wire.append(bytes, size);
    BIO_reset(output);
  }
}

absl::Status TlsSession::Encrypt(std::string& plain, std::string& wire) {
  ERR_clear_error();
  if (!established()) LARDER_RETURN_IF_ERROR(StatusOf(SSL_do_handshake(session_.get())));
  TakeOutput(wire);
  if (!established()) return absl::OkStatus();
  for (size_t at = 0; at < plain.size(); at += kRecordBytes) {
    const auto size = static_cast<int>(std::min(plain.size() - at, kRecordBytes));
    if (SSL_write(session_.get(), plain.data() + at, size) != size)
      return absl::UnavailableError(absl::StrCat("TLS failed: ", TakeReason()));
    TakeOutput(wire);
  }
  plain.clear();
  return absl::OkStatus();
}

absl::Status TlsSession::Decrypt(std::string_view wire, std::string& plain) {
  ERR_clear_error();
  const auto size = static_cast<int>(wire.size());
  if (size > 0 && BIO_write(SSL_get_rbio(session_.get()), wire.data(), size) != size)
    return absl::UnavailableError("out of memory");
  std::array<char, kRecordBytes> record;
  while (true) {
    const int result = SSL_read(session_.get(), record.data(), record.size());
    if (result <= 0) return StatusOf(result);
    plain.append(record.data(), result);
  }
}

absl::StatusOr<TlsContext> TlsContext::Load(const TlsOptions& options) {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (context == nullptr) return CannotSetUp();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (options.ca_file.empty()) {
    TrustSystemAuthorities(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), options.ca_file.c_str()) != 1) {
    return UnusableFile(options.ca_file, "a PEM file of certificate authorities");
  }
  if (!options.certificate_file.empty()) {
    LARDER_RETURN_IF_ERROR(LoadIdentity(context.get(), options));
  } else if (!options.key_file.empty()) {
    return absl::InvalidArgumentError("a client's key needs LARDER_STORE_TLS_CERT_FILE too");
  }
  return TlsContext(std::move(context), options.server_name);
}

absl::StatusOr<TlsSession> TlsContext::NewSession(const std::string& host) const {
  TlsSession result(SSL_new(context_.get()));
  SSL* const session = result.session_.get();
  if (session == nullptr) return CannotSetUp();
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(session) == nullptr || SSL_get_wbio(session) == nullptr) return CannotSetUp();
  SSL_set_connect_state(session);
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const char* const name = (server_name_.empty() ? host : server_name_).c_str();
  // TLS lets a client tell the server which name it wants, but not which IP address.
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name) != 1 &&
      (SSL_set1_host(session, name) != 1 || SSL_set_tlsext_host_name(session, name) != 1))
    return CannotSetUp();
  return result;
}

}  // namespace larder::ps::valkey
