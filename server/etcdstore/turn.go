package etcdstore

import (
	"math"
	random "math/rand/v2"
	"strings"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
)

// A turn is the revision at which a transaction claimed to be the next to commit. Without turns a
// busy server, whose cache is warm, would win every race against one that must read anew. They serve
// fairness only: the condition on the head is what keeps a token consistent.
type turn int64

const (
	// noTurn commits only while no one else has one.
	noTurn turn = 0
	// anyTurn disregards the others.
	anyTurn turn = math.MaxInt64 - 1
)

func (s *store) turnKey() string { return s.turns + strings.TrimPrefix(s.key, s.heads) }

// due holds unless a later turn has been claimed.
func (s *store) due(t turn) etcd.Cmp {
	return etcd.Compare(etcd.ModRevision(s.turnKey()), "<", int64(t)+1)
}

func (s *store) ifDue(t turn, op etcd.Op) (*etcd.TxnResponse, error) {
	done, err := s.do(etcd.OpTxn([]etcd.Cmp{s.due(t)}, []etcd.Op{op}, nil))
	return done.Txn(), err
}

// claim waits for the turn, or renews the one held. It takes over one that is held for so long
// that its server may have died.
func (s *store) claim(held turn) (turn, error) {
	var blocking turn
	for since := time.Now(); ; s.pause(random.N(2 * time.Millisecond)) {
		found, err := s.get(s.turnKey())
		if err != nil {
			return held, err
		}
		current := noTurn
		if len(found.Kvs) > 0 {
			current = turn(found.Kvs[0].ModRevision)
		}
		if current != blocking {
			blocking, since = current, time.Now()
		}
		if current != noTurn && current != held && time.Since(since) < s.lease/4 {
			continue
		}
		done, err := s.ifDue(current, etcd.OpPut(s.turnKey(), ""))
		if err != nil {
			return held, err
		} else if done.Succeeded {
			return turn(done.Header.Revision), nil
		}
	}
}

// yield gives up a turn that no commit has ended. If that fails, the next to wait takes it over.
func (s *store) yield(t turn) {
	if t != noTurn {
		_, _ = s.ifDue(t, etcd.OpDelete(s.turnKey()))
	}
}
