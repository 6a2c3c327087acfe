package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
)

// scriptPrograms are the programs that scripts can exec, beside those on PATH, and scriptCommands
// their extra built-in commands. Other test files add to both from init.
var (
	scriptPrograms = map[string]func(){"warphsm": execute}
	scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){}
)

// testKey finds the testing.TB of a script among its values.
type testKey struct{}

func init() {
	scriptCommands["start-etcd"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Setenv("ETCD", etcdtest.Start(ts.Value(testKey{}).(testing.TB), 1).Endpoints()[0])
	}
}

func TestMain(m *testing.M) {
	localOptions.Cost = keystore.Cost{Passes: 1, MemoryKiB: 8}
	testscript.Main(m, scriptPrograms)
}

// TestScript runs each file in testdata/script with no tokens yet, and the PINs in its environment.
// Given the flag -openssl4, it runs those in testdata/openssl4 instead, with that OpenSSL.
func TestScript(t *testing.T) {
	dir := "testdata/script"
	if *harness.OpenSSL4 != "" {
		dir = "testdata/openssl4"
	}
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("WARPHSM_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv(userPIN.variable, "user-pin")
			env.Setenv(soPIN.variable, "officer-pin")
			env.Setenv("LIBRARY", harness.Repository("build/libwarphsm.so"))
			env.Setenv("OPENSSL4", filepath.Join(*harness.OpenSSL4, "bin/openssl"))
			env.Values[testKey{}] = env.T()
			return nil
		},
	})
}
