package server

import (
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/token"
)

// A tenant has tokens of its own, in a store of its own. No request names a tenant, so a client has
// no way to reach another's.
type tenant struct {
	name   string
	quota  atomic.Pointer[Quota]
	tokens *token.Local
	meters tenantMeters

	connections, queue, memory budget

	// The SO's tries may have to wait, and must not hold up the users' logins.
	officerTurn, userTurn sync.Mutex

	pins      sync.Mutex
	pinCredit float64 // wrong PINs that may still be tried
	pinTime   time.Time
}

func (t *tenant) setQuota(quota Quota) {
	t.quota.Store(&quota)
	t.connections.limit.Store(int64(quota.Connections))
	t.queue.limit.Store(int64(quota.Queue))
	t.memory.limit.Store(int64(quota.MemoryMiB) << 20)
	t.tokens.SetStorage(int64(quota.StorageMiB) << 20)
}

// takePlace counts a connection, or a further stream on one.
func (t *tenant) takePlace() error {
	if t.connections.take(1) {
		return nil
	}
	t.meters.refuse(refusedConnections)
	if own := t.connections.limit.Load(); t.connections.used.Load() >= own {
		return status.Errorf(codes.ResourceExhausted, "tenant %s has its %d connections open", t.name, own)
	}
	return status.Errorf(codes.ResourceExhausted, "the server has its %d connections open", t.connections.parent.limit.Load())
}

// enqueue counts a request that waits or runs.
func (t *tenant) enqueue() error {
	if t.queue.take(1) {
		return nil
	}
	t.meters.refuse(refusedQueue)
	return ck.DeviceMemory.Errorf("the server is overloaded: tenant %s has %d requests waiting", t.name, t.queue.limit.Load())
}

// initToken is C_InitToken under the quota of tokens.
func (t *tenant) initToken(v *view, soPIN []byte, label string) error {
	slots, err := t.tokens.Slots()
	if err != nil {
		return err
	}
	if tokens, quota := len(slots)-1, t.quota.Load().Tokens; v.slot >= slots[tokens] && tokens >= int(quota) {
		t.meters.refuse(refusedTokens)
		return ck.DeviceMemory.Errorf("tenant %s has its %d tokens", t.name, quota)
	}
	return v.Init(soPIN, label)
}

// withPIN runs a call on a user's PIN under the tenant's quota of wrong PINs, and logs it.
func (s *Server) withPIN(t *tenant, who identity, slot uint64, name string, user ck.User, call func() error) error {
	err := t.tryPIN(user, call)
	if err != nil {
		s.warn("PIN call failed", "call", name, "tenant", t.name, "client", who, "slot", slot, "error", err)
	} else {
		s.log.Debug("PIN call", "call", name, "tenant", t.name, "client", who, "slot", slot)
	}
	return err
}

// tryPIN runs a call that checks a PIN. Those of each role run one at a time, so that guesses cannot
// outrun the quota, and so that a tenant spends little of the server's cores and memory on Argon2.
func (t *tenant) tryPIN(user ck.User, try func() error) error {
	turn := &t.userTurn
	if user == ck.UserSO {
		turn = &t.officerTurn
	}
	turn.Lock()
	defer turn.Unlock()
	if t.spendCredit(0) < 1 {
		t.meters.refuse(refusedLogins)
		return ck.FunctionRejected.Errorf("tenant %s has tried its %v wrong PINs a minute; try again later", t.name, t.quota.Load().LoginsPerMinute)
	}
	err := try()
	if ck.Code(err) == ck.PINIncorrect {
		t.spendCredit(1)
	}
	return err
}

// spendCredit counts wrong PINs, and returns how many more may be tried.
func (t *tenant) spendCredit(wrong float64) float64 {
	t.pins.Lock()
	defer t.pins.Unlock()
	rate, now := float64(t.quota.Load().LoginsPerMinute), time.Now()
	t.pinCredit, t.pinTime = min(rate, t.pinCredit+rate*now.Sub(t.pinTime).Minutes())-wrong, now
	return t.pinCredit
}

// tenant returns the tenant of that name, and sets it up on first use.
func (s *Server) tenant(name string) *tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[name]
	if t == nil {
		t = &tenant{name: name, tokens: token.NewLocal(s.stores.Backend(name), s.config.Tokens)}
		t.connections.parent, t.memory.parent = &s.connections, &s.memory
		t.setQuota(s.quotaOf(name))
		t.meters = s.metrics.forTenant(t)
		s.tenants[name] = t
	}
	return t
}

func (s *Server) quotaOf(tenant string) Quota {
	now := s.settings.Load()
	quota := now.Tenants[tenant].or(now.Quota)
	quota.RequestKiB = min(quota.RequestKiB, uint32(s.config.largestRequest()>>10)) // gRPC's limit is fixed
	return quota
}
