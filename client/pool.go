package client

import (
	"errors"
	"sync"

	"github.com/warphsm/warphsm/ck"
)

// A sessionPool has as many sessions as have been in use at once.
type sessionPool struct {
	library *Library
	slot    uint64

	mu     sync.Mutex
	idle   []*Session
	closed bool
}

func withSession[T any](p *sessionPool, use func(*Session) (T, error)) (result T, err error) {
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
	if p.closed {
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
	if p.closed {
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
	p.idle, p.closed = nil, true
	return err
}
