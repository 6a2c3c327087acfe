package remote

import (
	"time"

	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/server/certs"
)

// A client looks for a renewed certificate every minute, and more often as its own nears its end.
const (
	rarestLook   = time.Minute
	quickestLook = 100 * time.Millisecond
)

// followRenewals keeps a link from ending with the certificate that it showed. A second connection shows
// the new one and joins the link, and that is all that the server needs.
func (l *link) followRenewals(shown *certs.Party) {
	if shown == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.alive() {
		return
	}
	l.renewal = time.AfterFunc(min(rarestLook, max(quickestLook, time.Until(shown.Certificate().NotAfter)/4)), func() {
		if err := guarded(func() error { return l.renew(shown) }); err != nil {
			logging.Warn("the server has not taken the renewed certificate", "error", err)
		}
	})
}

func (l *link) renew(shown *certs.Party) error {
	defer func() { l.followRenewals(shown) }()
	if now, _ := l.server.TLS.Read(); now.Certificate().Equal(shown.Certificate()) {
		return nil
	}
	proof, err := dial(l.server, l.welcome.GetJoin())
	if err != nil {
		return err
	}
	proof.fail(errClosed)
	shown = proof.shown
	l.closeExtras(errClosed)
	return nil
}
