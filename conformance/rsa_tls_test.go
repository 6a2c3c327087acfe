package conformance

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestSunPKCS11ServesTLSWithRSAKeyExchange(t *testing.T) {
	h := clientHome(t)
	useEngine(h)
	h.Tool(words("--keypairgen --key-type rsa:2048 --label tls --id 01 --usage-sign --usage-decrypt")...)
	h.Run("openssl", words("req -x509 -engine pkcs11 -keyform engine -key %s -subj /CN=localhost -addext subjectAltName=DNS:localhost -out certificate.pem", nginxKey)...)
	h.Tool(words("--write-object certificate.pem --type cert --label tls --id 01")...)
	h.Start("java", "-XX:TieredStopAtLevel=1", harness.Repository("conformance/testdata/clients/KeyExchange.java"),
		h.Write("java.cfg", fmt.Appendf(nil, javaConfig, h.Library)), harness.PIN)
	config := &tls.Config{
		ServerName: "localhost", RootCAs: x509.NewCertPool(),
		MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256},
	}
	config.RootCAs.AppendCertsFromPEM(h.Read("certificate.pem"))
	h.Await("the server", func() bool { _, err := os.Stat(h.Path("port")); return err == nil })
	connection, err := tls.Dial("tcp", "127.0.0.1:"+string(h.Read("port")), config)
	h.Check(err)
	connection.Close()
}
