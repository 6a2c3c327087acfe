package conformance

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/emmansun/gmsm/ecdh"
	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs7"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"
	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// key makes a pair, and returns its private half as a key of package client.
func (s *caller) key(m ck.Mechanism, public ...ck.Attr) client.PrivateKey {
	_, handle := s.generate(m, public, ck.Derive.Bool(true))
	key, err := s.PrivateKey(handle)
	s.Check(err)
	s.T.Cleanup(func() { s.Check(key.Close()) })
	return key
}

func onCurve(oid ...int) ck.Template {
	return ck.Template{ck.ECParams.Bytes(harness.Must(asn1.Marshal(asn1.ObjectIdentifier(oid))))}
}

func (s *caller) holds(what string, ok bool) {
	s.T.Helper()
	if !ok {
		s.T.Error(what, "does not hold")
	}
}

func TestSignersServeX509AndTLS(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	rsaKey := s.key(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048))
	for _, c := range []struct {
		key     client.PrivateKey
		version uint16
		suites  []uint16
	}{
		{s.key(ck.ECKeyPairGen, onCurve(1, 2, 840, 10045, 3, 1, 7)...), tls.VersionTLS13, nil},
		{s.key(ck.ECKeyPairGen, onCurve(1, 3, 132, 0, 35)...), tls.VersionTLS12, nil},
		{s.key(ck.ECEdwardsKeyPairGen, onCurve(1, 3, 101, 112)...), tls.VersionTLS13, nil},
		{rsaKey, tls.VersionTLS13, nil},
		{rsaKey, tls.VersionTLS11, nil},
		{rsaKey, tls.VersionTLS12, []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}},
	} {
		template := &x509.Certificate{DNSNames: []string{"host"}, NotAfter: time.Now().Add(time.Hour)}
		certificate, err := x509.ParseCertificate(s.got(x509.CreateCertificate(rand.Reader, template, template, c.key.Public(), c.key)))
		s.Check(err)
		roots := x509.NewCertPool()
		roots.AddCert(certificate)
		config := &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: c.key}},
			RootCAs:      roots, ServerName: "host", ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
			MinVersion: c.version, MaxVersion: c.version, CipherSuites: c.suites, SessionTicketsDisabled: true,
		}
		var group errgroup.Group
		for range 4 {
			near, far := net.Pipe()
			group.Go(func() error { return errors.Join(tls.Server(near, config).Handshake(), near.Close()) })
			group.Go(func() error { return errors.Join(tls.Client(far, config).Handshake(), far.Close()) })
		}
		if err := group.Wait(); err != nil {
			t.Errorf("%T, %s: %v", c.key.Public(), tls.VersionName(c.version), err)
		}
	}
}

func TestSignersTakeTheStandardOptions(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	key := s.key(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048)).(*client.RSAKey)
	public := key.Public().(*rsa.PublicKey)
	for _, hash := range []crypto.Hash{
		crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
	} {
		digest := sample[:hash.Size()]
		s.Check(rsa.VerifyPKCS1v15(public, hash, digest, s.got(key.Sign(nil, digest, hash))))
		for asked, salt := range map[int]int{rsa.PSSSaltLengthEqualsHash: hash.Size(), rsa.PSSSaltLengthAuto: 254 - hash.Size(), 7: 7} {
			signature := s.got(key.Sign(nil, digest, &rsa.PSSOptions{Hash: hash, SaltLength: asked}))
			s.Check(rsa.VerifyPSS(public, hash, digest, signature, &rsa.PSSOptions{SaltLength: salt}))
		}
		for _, options := range []*rsa.OAEPOptions{{Hash: hash}, {Hash: hash, MGFHash: crypto.SHA1, Label: []byte("label")}} {
			sealed := s.got(rsa.EncryptOAEPWithOptions(rand.Reader, public, digest, options))
			s.holds("OAEP", bytes.Equal(s.got(key.Decrypt(nil, sealed, options)), digest))
		}
	}
	forged := s.got(key.Decrypt(nil, bytes.Repeat([]byte{1}, 256), &rsa.PKCS1v15DecryptOptions{SessionKeyLen: 48})) //nolint:staticcheck // as TLS does
	s.holds("a session key for bad padding", len(forged) == 48)

	edwards, context := s.key(ck.ECEdwardsKeyPairGen, onCurve(1, 3, 101, 112)...), &ed25519.Options{Context: "context"}
	s.Check(ed25519.VerifyWithOptions(edwards.Public().(ed25519.PublicKey), sample, s.got(edwards.Sign(nil, sample, context)), context))

	closed := s.key(ck.SM2KeyPairGen)
	s.Check(closed.Close())
	outer, guarded := s.pair(ck.SM2KeyPairGen, ck.AlwaysAuthenticate.Bool(true))
	s.refused(ck.DataLenRange, errorOf(key.Sign(nil, sample[:31], crypto.SHA256)))
	s.refused(ck.MechanismParamInvalid, errorOf(key.Sign(nil, sample[:16], crypto.MD5)))
	s.refused(ck.MechanismParamInvalid, errorOf(key.Sign(nil, sample[:32], nil)))
	s.refused(ck.MechanismParamInvalid, errorOf(key.Decrypt(nil, sample[:256], crypto.SHA256)))
	s.refused(ck.MechanismParamInvalid, errorOf(edwards.Sign(nil, sample[:64], crypto.SHA512)))
	s.refused(ck.SessionClosed, errorOf(closed.Sign(nil, sample, nil)))
	s.refused(ck.KeyHandleInvalid, errorOf(s.PrivateKey(outer)))
	s.refused(ck.KeyFunctionNotPermitted, errorOf(s.PrivateKey(guarded)))
}

func TestSM2SignersServeGmsm(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	key := s.key(ck.SM2KeyPairGen).(*client.SM2Key)
	public, digest := key.Public().(*ecdsa.PublicKey), sha256.Sum256(sample)
	for _, c := range []struct {
		opts crypto.SignerOpts
		id   string
	}{{nil, ""}, {sm2.DefaultSM2SignerOpts, ""}, {sm2.NewSM2SignerOption(true, []byte("alice")), "alice"}} {
		s.holds("a signature of a message", sm2.VerifyASN1WithSM2(public, []byte(c.id), digest[:], s.got(key.Sign(nil, digest[:], c.opts))))
	}
	for _, opts := range []crypto.SignerOpts{crypto.Hash(0), sm2.NewSM2SignerOption(false, nil)} {
		s.holds("a signature of a digest", sm2.VerifyASN1(public, digest[:], s.got(key.Sign(nil, digest[:], opts))))
	}
	for i, c := range []struct {
		seal *sm2.EncrypterOpts
		open crypto.DecrypterOpts
	}{
		{nil, nil}, {sm2.ASN1EncrypterOpts, nil}, {sm2.ASN1EncrypterOpts, sm2.ASN1DecrypterOpts},
		{sm2.NewPlainEncrypterOpts(sm2.MarshalUncompressed, sm2.C1C2C3), sm2.NewPlainDecrypterOpts(sm2.C1C2C3)},
		{sm2.NewPlainEncrypterOpts(sm2.MarshalCompressed, sm2.C1C2C3), sm2.NewPlainDecrypterOpts(sm2.C1C2C3)},
		{sm2.NewPlainEncrypterOpts(sm2.MarshalCompressed, sm2.C1C3C2), nil},
	} {
		sealed := s.got(sm2.Encrypt(rand.Reader, public, sample, c.seal))
		s.holds(fmt.Sprint("decryption ", i), bytes.Equal(s.got(key.Decrypt(nil, sealed, c.open)), sample))
		for _, size := range []int{0, 1, 40, len(sealed) - 1} {
			s.holds("the refusal of a ciphertext that is cut off", errorOf(key.Decrypt(nil, sealed[:size], c.open)) != nil)
		}
	}

	template := &smx509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := smx509.ParseCertificate(s.got(smx509.CreateCertificate(rand.Reader, template, template, public, key)))
	s.Check(err)
	signing, err := pkcs7.NewSMSignedData(sample)
	s.Check(err)
	s.Check(signing.AddSigner(certificate, key, pkcs7.SignerInfoConfig{}))
	signed, err := pkcs7.Parse(s.got(signing.Finish()))
	s.Check(err)
	s.Check(signed.Verify())
	enveloped, err := pkcs7.Parse(s.got(pkcs7.EncryptSM(pkcs.SM4CBC, sample, []*smx509.Certificate{certificate})))
	s.Check(err)
	s.holds("enveloped data", bytes.Equal(s.got(enveloped.Decrypt(certificate, key)), sample))
}

// keyAgreement is what gotlcp asks of a key for its ECDHE suites.
type keyAgreement interface {
	GenerateAgreementData(id []byte, size int) (public, oneTime *ecdh.PublicKey, err error)
	GenerateKey(peerID []byte, public, oneTime *ecdh.PublicKey) ([]byte, error)
	GenerateAgreementDataAndKey(id, peerID []byte, public, oneTime *ecdh.PublicKey, size int) (*ecdh.PublicKey, []byte, error)
}

func TestSM2SignersAgreeWithGmsm(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	key := s.key(ck.SM2KeyPairGen).(*client.SM2Key)
	peer := harness.Must(ecdh.P256().GenerateKey(rand.Reader))
	peerOneTime := harness.Must(ecdh.P256().GenerateKey(rand.Reader))
	for _, ids := range [][2][]byte{{nil, nil}, {[]byte("ours"), []byte("theirs")}} {
		var agreement, interleaved keyAgreement = key.NewAgreement(), key.NewAgreement()
		public, oneTime, err := agreement.GenerateAgreementData(ids[0], 48)
		s.Check(err)
		theirs := func(oneTime *ecdh.PublicKey, responds bool) []byte {
			point, err := peer.SM2MQV(peerOneTime, public, oneTime)
			s.Check(err)
			return s.got(point.SM2SharedKey(responds, 48, peer.PublicKey(), public, ids[1], ids[0]))
		}
		_, _, err = interleaved.GenerateAgreementData(ids[0], 48) // and dropped
		s.Check(err)
		s.holds("the initiator's secret", bytes.Equal(s.got(agreement.GenerateKey(ids[1], peer.PublicKey(), peerOneTime.PublicKey())), theirs(oneTime, true)))
		s.holds("the end of the exchange", errors.Is(errorOf(agreement.GenerateKey(nil, public, public)), ck.OperationNotInitialized))

		oneTime, secret, err := agreement.GenerateAgreementDataAndKey(ids[0], ids[1], peer.PublicKey(), peerOneTime.PublicKey(), 48)
		s.Check(err)
		s.holds("the responder's secret", bytes.Equal(secret, theirs(oneTime, false)))
	}
	s.Await("the end of all but the pair", func() bool {
		runtime.GC()
		left, err := s.Find()
		return err == nil && len(left) == 2
	})
}
