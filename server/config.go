package server

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/warphsm/warphsm/token"
)

// ConfigFile is the name of the server's optional settings file in the home folder.
const ConfigFile = "server.toml"

// DefaultTenant owns the tokens that the home folder has without a server.
const DefaultTenant = "default"

// Config is the server's settings. A field left at zero takes its default.
type Config struct {
	// Listen holds unix:PATH and HOST:PORT addresses.
	Listen []string `toml:"listen"`
	// TLS is the folder of the server's certificate, which a TCP address needs.
	TLS string `toml:"tls"`
	// Revoked lists, in hex, the serial numbers of client certificates to turn away.
	Revoked []string `toml:"revoked"`
	// Metrics is the HOST:PORT of the pages /metrics, /healthz and /readyz.
	Metrics string `toml:"metrics"`
	// MetricsClients lists the common names of the certificates that may read them beyond loopback.
	MetricsClients []string `toml:"metrics_clients"`
	// MemoryMiB caps what requests and answers of all tenants hold at one time.
	MemoryMiB uint32 `toml:"memory_mib"`
	// Connections caps the open connections of all tenants.
	Connections uint32 `toml:"connections"`
	// Timeout is how long a handshake, or a request or an answer in transit, may take.
	Timeout Seconds `toml:"timeout"`
	// Drain is how long a server that is shutting down waits for running requests.
	Drain Seconds `toml:"drain"`
	// Quota applies to each tenant that does not set its own.
	Quota Quota `toml:"quota"`
	// Tenants, if it has any, lists all who are admitted besides the server's own Unix user.
	// Otherwise every certificate from `warphsm certs` is admitted, to the tenant of its common name.
	Tenants map[string]Tenant `toml:"tenants"`
	Etcd    Etcd              `toml:"etcd"`
	// Profiles, if it is set, gives light clients what others read from their own settings.
	Profiles func() (map[string]string, error) `toml:"-"`
	// Tokens is for tests, which need PINs that are cheap to hash.
	Tokens token.Options `toml:"-"`
}

// Etcd names the cluster that holds the tokens. Without endpoints they are files in the home folder.
type Etcd struct {
	Endpoints []string `toml:"endpoints"`
	Prefix    string   `toml:"prefix"`
	// TLS is the folder of the certificate that the server shows to etcd.
	TLS string `toml:"tls"`
	// Lease is how long the server keeps serving after it last knew that it was up to date.
	Lease Seconds `toml:"lease"`
}

// A Tenant is a group of clients that share tokens and a quota.
type Tenant struct {
	// Clients lists the common names of its certificates. With none, it is the tenant's name.
	Clients []string `toml:"clients"`
	// Users lists the Unix user IDs that reach it through a socket.
	Users []uint32 `toml:"users"`
	Quota
}

// A Quota bounds what one tenant can take.
type Quota struct {
	Connections uint32 `toml:"connections"`
	// RequestKiB is the size of the largest request, and of the largest answer to a batch.
	RequestKiB uint32 `toml:"request_kib"`
	// Queue is how many requests may wait or run.
	Queue     uint32 `toml:"queue"`
	MemoryMiB uint32 `toml:"memory_mib"`
	// LoginsPerMinute is how many wrong PINs its clients may try in a minute.
	LoginsPerMinute uint32 `toml:"logins_per_minute"`
	Tokens          uint32 `toml:"tokens"`
	// StorageMiB caps what the objects of all its tokens take.
	StorageMiB uint32 `toml:"storage_mib"`
}

// Seconds is a span of time in the settings.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

var defaultQuota = Quota{
	Connections: 30_000, RequestKiB: 16 << 10, Queue: 65_536, MemoryMiB: 1024, LoginsPerMinute: 120, Tokens: 64, StorageMiB: 1024,
}

const (
	minRequestKiB = 64
	maxRequestKiB = 1 << 20
)

func (q Quota) or(other Quota) Quota {
	return Quota{
		Connections:     cmp.Or(q.Connections, other.Connections),
		RequestKiB:      cmp.Or(q.RequestKiB, other.RequestKiB),
		Queue:           cmp.Or(q.Queue, other.Queue),
		MemoryMiB:       cmp.Or(q.MemoryMiB, other.MemoryMiB),
		LoginsPerMinute: cmp.Or(q.LoginsPerMinute, other.LoginsPerMinute),
		Tokens:          cmp.Or(q.Tokens, other.Tokens),
		StorageMiB:      cmp.Or(q.StorageMiB, other.StorageMiB),
	}
}

func (q Quota) check() error {
	if q.RequestKiB < minRequestKiB || q.RequestKiB > maxRequestKiB {
		return fmt.Errorf("request_kib is %d, and must be from %d to %d", q.RequestKiB, minRequestKiB, maxRequestKiB)
	}
	return nil
}

// A tenant's name becomes a folder, a key in etcd and a label of metrics.
var tenantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// CheckName says whether a tenant, or a client that is its own tenant, can have this name.
func CheckName(name string) error {
	if !tenantName.MatchString(name) {
		return fmt.Errorf("the name %q must be 1 to 64 letters, digits, dots, dashes or underscores, and start with a letter or digit", name)
	}
	return nil
}

// complete fills in the defaults and checks the result.
func (c *Config) complete() error {
	c.MemoryMiB = cmp.Or(c.MemoryMiB, 2048)
	c.Connections = cmp.Or(c.Connections, 65_536)
	c.Timeout = cmp.Or(c.Timeout, 10)
	c.Drain = cmp.Or(c.Drain, 10)
	for name, span := range map[string]Seconds{"timeout": c.Timeout, "drain": c.Drain} {
		if !(span >= 0.01 && span <= 86_400) {
			return fmt.Errorf("%s is %v, and must be from 0.01 to 86400 seconds", name, span)
		}
	}
	c.Quota = c.Quota.or(defaultQuota)
	for name, t := range c.Tenants {
		if err := cmp.Or(CheckName(name), t.or(c.Quota).check()); err != nil {
			return fmt.Errorf("tenant %q: %w", name, err)
		}
	}
	return c.Quota.check()
}

// largestRequest is the size in bytes of the largest request that any tenant may send.
func (c *Config) largestRequest() int {
	largest := c.Quota.RequestKiB
	for _, t := range c.Tenants {
		largest = max(largest, t.RequestKiB)
	}
	return int(largest) << 10
}
