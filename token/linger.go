package token

import (
	"sync"
	"time"

	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/internal/rescue"
)

// A lingering is the last brief login that a server's client has repeated. The client is logged out, but the
// slot counts the login a little longer. So a run of them writes the trail and wipes the heap once, at its end.
type lingering struct {
	mu    sync.Mutex // held while the login ends
	login *login
	timer *time.Timer
}

// replace ends the login that lingers, and keeps l in its place unless that is nil.
func (g *lingering) replace(l *login) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.login != nil {
		g.timer.Stop()
		g.login.end()
	}
	if g.login = l; l != nil {
		erase.Timed(func() { g.timer = time.AfterFunc(erase.Delay, g.expire) })
	}
}

// expire runs outside any call, where a panic would end the server.
func (g *lingering) expire() {
	defer rescue.With(func(cause any) { logging.Error("ending a login failed", "cause", cause) })
	g.replace(nil)
}
