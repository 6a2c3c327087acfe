package client

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
)

// maxSessions bounds a key's calls at one time. Each takes a thread, and Go ends a program that has
// 10,000 of those.
const maxSessions = 1024

// A sessionPool has as many sessions as have been in use at once.
type sessionPool struct {
	library *Library
	slot    uint64
	inUse   chan struct{}
	closed  atomic.Bool

	mu   sync.Mutex
	idle []*Session
}

func newSessionPool(library *Library, slot uint64) *sessionPool {
	return &sessionPool{library: library, slot: slot, inUse: make(chan struct{}, maxSessions)}
}

func withSession[T any](p *sessionPool, use func(*Session) (T, error)) (result T, err error) {
	p.inUse <- struct{}{}
	defer func() { <-p.inUse }()
	s, err := p.take()
	if err != nil {
		return result, err
	}
	defer p.put(s)
	return use(s)
}

func (p *sessionPool) take() (s *Session, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Load() {
		return nil, ck.SessionClosed.Errorf("the key is closed")
	} else if len(p.idle) == 0 {
		return p.library.OpenSession(p.slot)
	}
	s, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
	return s, nil
}

func (p *sessionPool) put(s *Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Load() {
		_ = s.Close()
	} else {
		p.idle = append(p.idle, s)
	}
}

func (p *sessionPool) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		err = errors.Join(err, s.Close())
	}
	p.idle = nil
	p.closed.Store(true)
	return err
}
