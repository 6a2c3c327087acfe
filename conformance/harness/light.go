package harness

import "flag"

// Light is the flag -light, which implies -remote.
var Light bool

func init() {
	flag.BoolFunc("light", "reach every token through libwarphsm-client.so and warphsm serve", func(string) error {
		Light, *Remote = true, true
		return nil
	})
}

// UseLight has the home's programs, and the fronts that they load, use a build of the light client.
func (h *Home) UseLight(build string) {
	h.T.Helper()
	h.Library = Built(h.T, build)
	h.Env = append(h.Env, "WARPHSM_MODULE="+h.Library)
}
