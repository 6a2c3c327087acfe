package server

import (
	"testing"

	"github.com/warphsm/warphsm/ck"
)

// A result that another overwrites half way could give a key away, or have a sound card retired.
func TestTheOutputsOfALightBatchCannotOverlap(t *testing.T) {
	t.Parallel()
	_, server := lightSite(t, Quota{})
	c := dialRaw(t, server).initialize()
	session := c.openSession()
	key := c.sm4Key(session)
	run := func(outputs ...uint64) error {
		var call rawCall
		return c.try(doRun, &call, session, call.batch("sm4-ecb-encrypt", key, words(0, 16, 0, 0, 0, 16), outputs))
	}
	check(t, run(0, 16, 8, 0, 16, 16))
	check(t, run(16, 16, 8, 0, 0, 16))
	wantError(t, run(0, 16, 8, 0, 15, 16), ck.ArgumentsBad, "overlap")
	wantError(t, run(15, 16, 40, 0, 0, 16), ck.ArgumentsBad, "overlap")
}
