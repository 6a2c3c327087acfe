package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"maps"
	"math/big"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/warphsm/warphsm/server/certs"
)

// An identity is who the other end of a connection proved to be.
type identity struct {
	certificate, authority *x509.Certificate // nil on a Unix socket
	user                   uint32
}

func identityIn(state tls.ConnectionState) identity {
	chain := state.VerifiedChains[0]
	return identity{certificate: chain[0], authority: chain[len(chain)-1]}
}

func (i identity) String() string {
	if i.certificate == nil {
		return fmt.Sprintf("Unix user %d", i.user)
	}
	return fmt.Sprintf("certificate %q, serial %s", i.certificate.Subject.CommonName, certs.Serial(i.certificate))
}

// sameName reports whether other is the same client, perhaps with another certificate.
func (i identity) sameName(other identity) bool {
	if i.certificate == nil || other.certificate == nil {
		return i == other
	}
	return i.certificate.Subject.CommonName == other.certificate.Subject.CommonName
}

// checkStanding says why a certificate that passed its handshake would not pass one now.
func (i identity) checkStanding(server *certs.Party) error {
	switch {
	case i.certificate == nil:
	case time.Now().After(i.certificate.NotAfter):
		return fmt.Errorf("%v has expired", i)
	case !server.Trusts(i.authority):
		return fmt.Errorf("%v is from an authority that the server no longer trusts", i)
	}
	return nil
}

// A roster says which tenant an identity belongs to.
type roster struct {
	open     bool // every certificate from our own kind of authority is its own tenant
	watchers []string
	clients  map[string]string
	users    map[uint32]string
	revoked  map[string]bool
}

func newRoster(c *Config) (*roster, error) {
	r := &roster{len(c.Tenants) == 0, c.MetricsClients, map[string]string{}, map[uint32]string{}, map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(c.Tenants)) {
		t := c.Tenants[name]
		if t.Clients == nil {
			t.Clients = []string{name}
		}
		if err := enrol(r.clients, t.Clients, name); err != nil {
			return nil, err
		}
		if err := enrol(r.users, t.Users, name); err != nil {
			return nil, err
		}
	}
	if own := uint32(os.Geteuid()); r.users[own] == "" {
		r.users[own] = DefaultTenant
	}
	for _, text := range c.Revoked {
		serial, ok := new(big.Int).SetString(strings.ReplaceAll(text, ":", ""), 16)
		if !ok {
			return nil, fmt.Errorf("the revoked serial number %q is not hex", text)
		}
		r.revoked[serial.String()] = true
	}
	return r, nil
}

func enrol[Member comparable](tenants map[Member]string, members []Member, name string) error {
	for _, member := range members {
		if other := tenants[member]; other != "" && other != name {
			return fmt.Errorf("%v is listed under both tenant %s and tenant %s", member, other, name)
		}
		tenants[member] = name
	}
	return nil
}

func (r *roster) tenantOf(who identity) (string, error) {
	var name string
	switch c := who.certificate; {
	case c == nil:
		name = r.users[who.user]
	case r.revoked[c.SerialNumber.String()]:
		return "", fmt.Errorf("%v is revoked", who)
	case r.open && !certs.IsOwnAuthority(who.authority):
		// An outside authority signs for others too, and none of them was meant for this server.
		return "", fmt.Errorf("%v is from an outside authority, whose clients must be listed under [tenants]", who)
	case r.open && !slices.Contains(r.watchers, c.Subject.CommonName):
		return c.Subject.CommonName, CheckName(c.Subject.CommonName)
	default:
		name = r.clients[c.Subject.CommonName]
	}
	if name == "" {
		return "", fmt.Errorf("%v belongs to no tenant of this server", who)
	}
	return name, nil
}

// confirm checks that an identity still belongs to the tenant that admitted it.
func (r *roster) confirm(who identity, t *tenant) error {
	name, err := r.tenantOf(who)
	if err == nil && name != t.name {
		return fmt.Errorf("%v belongs to another tenant now", who)
	}
	return err
}

// mayWatch checks that a certificate may read the metrics, which name every tenant.
func (r *roster) mayWatch(who identity) error {
	if r.revoked[who.certificate.SerialNumber.String()] {
		return fmt.Errorf("%v is revoked", who)
	}
	if !slices.Contains(r.watchers, who.certificate.Subject.CommonName) {
		return fmt.Errorf("%v is not listed in metrics_clients", who)
	}
	return nil
}

// LogValue implements slog.LogValuer.
func (i identity) LogValue() slog.Value { return slog.StringValue(i.String()) }
