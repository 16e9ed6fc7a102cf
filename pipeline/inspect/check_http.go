package inspect

import (
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/serve"
)

func (k *checker) checkHTTP() {
	switch http := k.config.HTTP; {
	case http.Listen == "":
		k.add(Note, "http", "there are no metrics, probes or lookups; to have them, set http.listen")
	case http.TLS.CertFile != "":
		k.checkCertificate()
	}
}

// checkCertificate only warns of a certificate's dates, since they do not stop the stream.
func (k *checker) checkCertificate() {
	certificate, err := serve.Certificate(k.config)
	if !k.passes("http", err) {
		return
	}
	from, until := certificate.NotBefore.Format(time.RFC3339), certificate.NotAfter.Format(time.RFC3339)
	life := certificate.NotAfter.Sub(certificate.NotBefore)
	switch left := time.Until(certificate.NotAfter); {
	case left < 0:
		k.add(Warning, "http", "the certificate expired at %s, so clients will refuse it; renew http.tls.cert_file", until)
	case time.Now().Before(certificate.NotBefore):
		k.add(Warning, "http", "the certificate is not valid before %s, so clients will refuse it; wait, or check this machine's clock", from)
	case left < life/10:
		k.add(Warning, "http", "the certificate expires at %s; renew http.tls.cert_file, which needs no restart", until)
	default:
		k.add(OK, "http", "the certificate fits its key, and is valid until %s", until)
	}
}
