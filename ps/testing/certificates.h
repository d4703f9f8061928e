// A new certificate authority and a certificate from it, for tests of TLS. Failures abort the test.

#ifndef LARDER_PS_TESTING_CERTIFICATES_H_
#define LARDER_PS_TESTING_CERTIFICATES_H_

#include <string>

#include "base/testing/temp_folder.h"

namespace larder::ps {

// The files are PEM, and last as long as this object. Servers and clients can both use them.
class TestCertificates {
 public:
  // `names` are the certificate's, in OpenSSL's syntax, such as "DNS:localhost,IP:127.0.0.1".
  explicit TestCertificates(const std::string& names = "IP:127.0.0.1");

  std::string ca_file() const { return folder_.PathOf("ca.pem"); }
  std::string certificate_file() const { return folder_.PathOf("certificate.pem"); }
  std::string key_file() const { return folder_.PathOf("key.pem"); }

 private:
  const TempFolder folder_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_CERTIFICATES_H_
