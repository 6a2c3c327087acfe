package server

import (
	"crypto/x509"
	"fmt"
	"log/slog"
	"maps"
	"math/big"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/token"
)

// A tenant has tokens of its own, in a store of its own. No request names a tenant, so a client has
// no way to reach another's.
type tenant struct {
	name   string
	quota  Quota
	tokens *token.Local
	meters tenantMeters

	connections, queue, memory budget

	pins      sync.Mutex
	pinCredit float64 // wrong PINs that may still be tried
	pinTime   time.Time
}

func (t *tenant) requestLimit() int { return int(t.quota.RequestKiB) << 10 }

// tryPIN runs a call that checks a PIN. They run one at a time, so that guesses cannot outrun the
// quota, and so that a tenant spends one core and one Argon2 buffer on them at most.
func (t *tenant) tryPIN(try func() error) error {
	t.pins.Lock()
	defer t.pins.Unlock()
	rate, now := float64(t.quota.LoginsPerMinute), time.Now()
	t.pinCredit, t.pinTime = min(rate, t.pinCredit+rate*now.Sub(t.pinTime).Minutes()), now
	if t.pinCredit < 1 {
		t.meters.refuse(refusedLogins)
		return ck.FunctionRejected.Errorf("tenant %s has tried its %v wrong PINs a minute; try again later", t.name, rate)
	}
	err := try()
	if ck.Code(err) == ck.PINIncorrect {
		t.pinCredit--
	}
	return err
}

// An identity is who the other end of a connection proved to be.
type identity struct {
	certificate *x509.Certificate // nil on a Unix socket
	user        uint32
}

func (i identity) String() string {
	if i.certificate == nil {
		return fmt.Sprintf("Unix user %d", i.user)
	}
	return fmt.Sprintf("certificate %q, serial %s", i.certificate.Subject.CommonName, certs.Serial(i.certificate))
}

// A roster says which tenant an identity belongs to.
type roster struct {
	open    bool // every certificate is its own tenant
	clients map[string]string
	users   map[uint32]string
	revoked map[string]bool
}

func newRoster(c *Config) (*roster, error) {
	r := &roster{len(c.Tenants) == 0, map[string]string{}, map[uint32]string{}, map[string]bool{}}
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
	case r.open:
		return c.Subject.CommonName, CheckName(c.Subject.CommonName)
	default:
		name = r.clients[c.Subject.CommonName]
	}
	if name == "" {
		return "", fmt.Errorf("%v belongs to no tenant of this server", who)
	}
	return name, nil
}

// tenant returns the tenant of that name, and sets it up on first use.
func (s *Server) tenant(name string) *tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[name]
	if t == nil {
		quota := s.config.Tenants[name].or(s.config.Quota)
		t = &tenant{name: name, quota: quota, tokens: token.NewLocal(s.stores.Backend(name), s.config.Tokens)}
		t.connections.limit, t.queue.limit = int64(quota.Connections), int64(quota.Queue)
		t.memory.limit, t.memory.parent = int64(quota.MemoryMiB)<<20, &s.memory
		t.meters = s.metrics.forTenant(t)
		s.tenants[name] = t
	}
	return t
}

// LogValue implements slog.LogValuer.
func (i identity) LogValue() slog.Value { return slog.StringValue(i.String()) }
