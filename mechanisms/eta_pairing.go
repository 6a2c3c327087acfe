package mechanisms

import "github.com/warphsm/warphsm/mechanisms/eta"

// The pairing takes no key, and has no mechanism: see package eta. Its inputs state no width, so
// that a point of the wrong length fails as its own item, and not the whole call.
func init() {
	registerBulk(&Bulk{
		ID: 0xe00, Name: "eta-pairing",
		In:  []Field{{Name: "p"}, {Name: "q"}},
		Out: []Field{{Name: "pairing", Width: eta.PairingSize}},
		Run: func(call *Call) error { return eta.PairAll(call.Out[0], call.In[0], call.In[1], call.Status) },
	})
}
