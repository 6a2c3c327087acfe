package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

const zone = `example.test. 3600 SOA ns.example.test. admin.example.test. 1 3600 600 86400 60
example.test. 3600 NS ns.example.test.
ns.example.test. 3600 A 192.0.2.1
www.example.test. 3600 TXT "signed"
`

// wantSignedZone has ldns verify every signature, and wants some by each DNSSEC algorithm.
func wantSignedZone(h *harness.Home, file string, algorithms ...int) {
	h.T.Helper()
	h.Run("ldns-verify-zone", file)
	records := strings.Join(strings.Fields(h.Run("ldns-read-zone", file)), " ")
	for _, algorithm := range algorithms {
		if want := fmt.Sprint("RRSIG TXT ", algorithm, " "); !strings.Contains(records, want) {
			h.T.Errorf("%q is not in %s", want, records)
		}
	}
}

const knotConfig = `server:
  rundir: %[1]s
database:
  storage: %[1]s
keystore:
  - id: token
    backend: pkcs11
    config: "pkcs11:token=%[2]s;pin-value=%[3]s %[4]s"
policy:
  - id: manual
    keystore: token
    manual: on
zone:
  - domain: example.test
    storage: %[1]s
    file: zone
    dnssec-signing: on
    dnssec-policy: manual
`

func TestKnot(t *testing.T) {
	h := clientHome(t)
	h.Write("zone", []byte(zone))
	h.Write("knot.conf", fmt.Appendf(nil, knotConfig, h.Work, harness.Label, harness.PIN, h.Library))
	keymgr := func(command string) {
		h.Run("/usr/sbin/keymgr", words("-c knot.conf example.test %s ksk=yes zsk=yes", command)...)
	}
	keymgr("generate algorithm=ecdsap256sha256")
	keymgr("generate algorithm=rsasha256 size=2048")
	keymgr("generate algorithm=ed25519") // GnuTLS before 3.8.2 generates it with CKM_EDDSA.
	h.Check(os.Mkdir(h.Path("signed"), 0o700))
	h.Run("kzonesign", words("-c knot.conf -o signed example.test")...)
	wantSignedZone(h, "signed/zone", 8, 13, 15)
}

// With no suffix, PowerDNS asks nobody about its version.
const powerDNSConfig = `launch=bind
bind-config=%[1]s/named.conf
bind-dnssec-db=%[1]s/keys.db
local-address=%[2]s
socket-dir=.
security-poll-suffix=
`

func TestPowerDNS(t *testing.T) {
	h := clientHome(t)
	address := h.FreeAddresses(1)[0]
	h.Write("named.conf", fmt.Appendf(nil, `zone "example.test" { type master; file %q; };`, h.Write("zone", []byte(zone))))
	h.Write("pdns.conf", fmt.Appendf(nil, powerDNSConfig, h.Work, address))
	// PowerDNS takes a library only by its name in p11-kit's folder, so it gets a folder of its own there.
	h.Write("modules/warphsm.module", []byte("module: "+h.Library+"\n"))
	inside := func(format string, values ...any) []string {
		const script = `mount --bind modules /usr/share/p11-kit/modules && exec "$@" --config-dir=.`
		return append([]string{"--map-root-user", "--mount", "sh", "-c", script, "sh"}, words(format, values...)...)
	}
	h.Run("unshare", inside("pdnsutil create-bind-db keys.db")...)
	for id, key := range []struct{ kind, algorithm string }{{"rsa:2048", "rsasha256"}, {"EC:prime256v1", "ecdsa256"}, {"EC:secp384r1", "ecdsa384"}} {
		h.Tool(words("--keypairgen --key-type %s --label %s --id 0%d", key.kind, key.algorithm, id)...)
		h.Run("unshare", inside("pdnsutil hsm assign example.test %s ksk warphsm %s %s %[1]s %[1]s", key.algorithm, harness.Label, harness.PIN)...)
	}
	h.Start("unshare", inside("/usr/sbin/pdns_server")...)
	h.AwaitListener(address)
	h.Write("signed", []byte(h.Run("drill", words("-p %s @127.0.0.1 example.test AXFR", strings.TrimPrefix(address, "127.0.0.1:"))...)))
	wantSignedZone(h, "signed", 8, 13, 14)
}
