package conformance

import (
	"crypto/rand"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/emmansun/gmsm/smx509"
	"github.com/tjfoc/gmsm/gmtls"
	gmx509 "github.com/tjfoc/gmsm/x509"
	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// Both ends prove themselves, with keys on the token.
func TestSM2SignersServeTLCP(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	roots := gmx509.NewCertPool()
	config := &gmtls.Config{
		GMSupport: gmtls.NewGMSupport(), RootCAs: roots, ServerName: "host",
		ClientCAs: roots, ClientAuth: gmtls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}
	for _, usage := range []smx509.KeyUsage{smx509.KeyUsageDigitalSignature, smx509.KeyUsageKeyEncipherment} {
		key := s.key(ck.SM2KeyPairGen)
		template := &smx509.Certificate{DNSNames: []string{"host"}, NotAfter: time.Now().Add(time.Hour), KeyUsage: usage}
		certificate, err := gmx509.ParseCertificate(s.got(smx509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))
		s.Check(err)
		roots.AddCert(certificate)
		config.Certificates = append(config.Certificates, gmtls.Certificate{Certificate: [][]byte{certificate.Raw}, PrivateKey: key})
	}
	var group errgroup.Group
	for range 8 {
		near, far := net.Pipe()
		group.Go(func() error { return errors.Join(gmtls.Server(near, config).Handshake(), near.Close()) })
		group.Go(func() error { return errors.Join(gmtls.Client(far, config).Handshake(), far.Close()) })
	}
	s.Check(group.Wait())
}
