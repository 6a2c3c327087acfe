package remote

import (
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/server/wire"
)

// ServerHealth is what one server said to a new client.
type ServerHealth struct {
	Server  string `json:"server"`
	Serving bool   `json:"serving"`
	// State is "serving", or the reason why not.
	State string `json:"state"`
}

// Health connects to each server in the settings.
func Health(settings *config.Config) ([]ServerHealth, error) {
	p, err := newProvider(settings)
	if err != nil {
		return nil, err
	}
	return wire.Map(p.addresses, func(address wire.Address) ServerHealth {
		l, err := dial(address, p.tls, nil)
		if err != nil {
			return ServerHealth{address.String(), false, err.Error()}
		}
		l.fail(errClosed)
		return ServerHealth{address.String(), true, "serving"}
	}), nil
}
