package server

import (
	"context"
	"time"
)

// nearlyFull is the share of the store's room from which the log warns.
const nearlyFull = 0.8

// watchStores keeps the condition of the stores current, until ctx ends.
func (s *Server) watchStores(ctx context.Context) {
	for ticks := time.Tick(2 * time.Second); ctx.Err() == nil; {
		now := s.stores.Condition()
		switch before := s.condition.Swap(&now); {
		case now.Trouble != nil && before.Trouble == nil:
			s.log.Error("the store takes no writes; keys go on signing", "reason", now.Trouble)
		case now.Trouble == nil && before.Trouble != nil:
			s.log.Info("the store takes writes again")
		case now.Share() >= nearlyFull && before.Share() < nearlyFull:
			s.log.Warn("the store is nearly full", "used_mib", now.Used>>20, "limit_mib", now.Limit>>20)
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}
