package server

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/server/wire"
)

// settings are a checked Config. The server reads from its latest ones all that can change while it runs.
type settings struct {
	Config
	roster *roster
}

func newSettings(config Config) (*settings, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	roster, err := newRoster(&config)
	if err != nil {
		return nil, err
	}
	if len(config.Listen) == 0 {
		return nil, errors.New("there is no address to listen on: give --listen unix:PATH or --listen HOST:PORT")
	}
	for _, address := range config.Listen {
		if _, err := wire.ParseAddress(address); err != nil {
			return nil, err
		}
	}
	return &settings{config, roster}, nil
}

// Check says what is wrong with the settings, as far as that shows without serving.
func (c Config) Check() error {
	_, err := newSettings(c)
	return err
}

// Reload applies the settings that load returns, and drops the clients that they no longer admit. After
// an error the old ones stay. It returns the names of those that have changed, and need a restart.
func (s *Server) Reload(load func() (Config, error)) (needRestart []string, err error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	var next *settings
	config, err := load()
	if err == nil {
		next, err = newSettings(config)
	}
	if s.settingsRefused.Store(err != nil); err != nil {
		s.log.Error("the settings are refused, and the old ones stay", "error", err)
		return nil, err
	}
	s.apply(next)
	for _, l := range s.listeners {
		if err := setSocketMode(l, next.roster); err != nil {
			s.log.Error("cannot change who may open the socket", "error", err)
		}
	}
	s.review()
	s.log.Info("settings reloaded")
	if needRestart = s.config.fixedChanges(&next.Config); needRestart != nil {
		s.log.Warn("some settings change only with a restart", "settings", needRestart)
	}
	return needRestart, nil
}

// fixedChanges names what differs in next, and cannot change in a server that started with c.
func (c *Config) fixedChanges(next *Config) (names []string) {
	for name, differs := range map[string]bool{
		"listen":  !slices.Equal(c.Listen, next.Listen),
		"tls":     c.TLS != next.TLS,
		"metrics": c.Metrics != next.Metrics,
		"timeout": c.Timeout != next.Timeout,
		"etcd":    !reflect.DeepEqual(c.Etcd, next.Etcd),
		fmt.Sprintf("request_kib above %d", c.largestRequest()>>10): next.largestRequest() > c.largestRequest(),
	} {
		if differs {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// apply sets the limits. What is in use beyond a lowered one stays.
func (s *Server) apply(next *settings) {
	sockets, connections := socketRoom()
	if wanted := int64(next.Connections); wanted <= connections {
		sockets, connections = min(sockets, wanted+wanted/8+hostShare), wanted
	} else {
		s.log.Info("the limit of files (ulimit -n) allows fewer connections than the settings", "connections", connections)
	}
	s.lobby.sockets.limit.Store(sockets)
	s.connections.limit.Store(connections)
	s.memory.limit.Store(int64(next.MemoryMiB) << 20)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings.Store(next)
	for _, t := range s.tenants {
		t.setQuota(s.quotaOf(t.name))
	}
}

// review drops the clients that would not get in now, or not to the same tenant.
func (s *Server) review() {
	s.reviewDue.Store(true) // for a handshake that is ending now
	s.dropUnwelcome()
}

func (s *Server) dropUnwelcome() {
	roster, party := s.settings.Load().roster, s.own.Last()
	for key := range s.conns.Range {
		c := key.(*conn)
		if c.ctx.Err() != nil {
			continue
		}
		if err := cmp.Or(roster.confirm(c.who(), c.tenant), c.who().checkStanding(party)); err != nil {
			c.warnRefused(err)
			c.end(status.Error(codes.PermissionDenied, err.Error()))
		}
	}
	for _, c := range s.lightClients.Range {
		c.(*lightClient).sweep(nil)
	}
}
