package main

import (
	"cmp"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

// use-softhsm makes the folder "old" SoftHSM's, and puts its library in $FROM. To test another build
// than Debian's, set SOFTHSM_LIBRARY and SOFTHSM_BACKEND, and put its softhsm2-util first on PATH.
func init() {
	scriptCommands["use-softhsm"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		settings := "directories.tokendir = " + ts.MkAbs("old") + "\nobjectstore.backend = " + cmp.Or(os.Getenv("SOFTHSM_BACKEND"), "file") + "\n"
		ts.Check(os.Mkdir(ts.MkAbs("old"), 0o700))
		ts.Check(os.WriteFile(ts.MkAbs("softhsm2.conf"), []byte(settings), 0o600))
		ts.Setenv("SOFTHSM2_CONF", ts.MkAbs("softhsm2.conf"))
		ts.Setenv("FROM", cmp.Or(os.Getenv("SOFTHSM_LIBRARY"), "/usr/lib/softhsm/libsofthsm2.so"))
	}
}
