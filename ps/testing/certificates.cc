#include "ps/testing/certificates.h"

#include <memory>

#include "absl/log/check.h"
#include "openssl/pem.h"
#include "openssl/x509v3.h"

namespace larder::ps {
namespace {

// A key and its certificate.
struct Identity {
  std::shared_ptr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> certificate{X509_new(), X509_free};
};

void Certify(const Identity& subject, const char* name, const Identity& issuer, int extension_id,
             const std::string& extension_text) {
  constexpr int kSecondsPerDay = 86'400;
  X509* const certificate = subject.certificate.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), extension_id);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kSecondsPerDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), kSecondsPerDay);
  X509_set_pubkey(certificate, subject.key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate.get()));
  const std::shared_ptr<X509_EXTENSION> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension_text.c_str()),
      X509_EXTENSION_free);
  CHECK(extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1);
  CHECK_GT(X509_sign(certificate, issuer.key.get(), EVP_sha256()), 0);
}

std::shared_ptr<BIO> CreatePemFile(const std::string& path) {
  return {BIO_new_file(path.c_str(), "w"), BIO_free};
}

}  // namespace

TestCertificates::TestCertificates(const std::string& names) {
  const Identity authority;
  const Identity holder;
  Certify(authority, "authority", authority, NID_basic_constraints, "critical,CA:TRUE");
  Certify(holder, "holder", authority, NID_subject_alt_name, names);
  CHECK(PEM_write_bio_X509(CreatePemFile(ca_file()).get(), authority.certificate.get()));
  CHECK(PEM_write_bio_X509(CreatePemFile(certificate_file()).get(), holder.certificate.get()));
  CHECK(PEM_write_bio_PrivateKey(CreatePemFile(key_file()).get(), holder.key.get(), nullptr,
                                 nullptr, 0, nullptr, nullptr));
}

}  // namespace larder::ps
