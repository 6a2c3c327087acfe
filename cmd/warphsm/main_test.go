package main

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
)

// scriptCommands are the scripts' extra built-in commands.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"edit-store": editStore, "gmsm": playPeer, "start-etcd": startEtcd, "use-softhsm": useSoftHSM,
}

// testKey finds the testing.TB of a script among its values.
type testKey struct{}

func startEtcd(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("ETCD", etcdtest.Start(ts.Value(testKey{}).(testing.TB), 1).Endpoints()[0])
}

func TestMain(m *testing.M) {
	localOptions.Cost = keystore.Cost{Passes: 1, MemoryKiB: 8}
	testscript.Main(m, map[string]func(){"warphsm": execute})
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

// editStore, given OLD and NEW, rewrites the last entry of slot 0 that holds OLD. Unlike
// sed, it leaves the store's checksums right.
func editStore(ts *testscript.TestScript, _ bool, args []string) {
	file := checked(keystore.Folder(ts.MkAbs("home/tokens")).Open(0))
	defer file.Close()
	ts.Check(file.Update(func(tx keystore.Tx) error {
		var key, edited []byte
		ts.Check(tx.Scan(nil, func(k, value []byte) error {
			if bytes.Contains(value, []byte(args[0])) {
				key, edited = bytes.Clone(k), bytes.ReplaceAll(value, []byte(args[0]), []byte(args[1]))
			}
			return nil
		}))
		return tx.Put(key, edited)
	}))
}

// useSoftHSM makes the folder "old" SoftHSM's, and puts its library in $FROM. To test another build
// than Debian's, set SOFTHSM_LIBRARY and SOFTHSM_BACKEND, and put its softhsm2-util first on PATH.
func useSoftHSM(ts *testscript.TestScript, _ bool, _ []string) {
	settings := "directories.tokendir = " + ts.MkAbs("old") + "\nobjectstore.backend = " + cmp.Or(os.Getenv("SOFTHSM_BACKEND"), "file") + "\n"
	ts.Check(os.Mkdir(ts.MkAbs("old"), 0o700))
	ts.Check(os.WriteFile(ts.MkAbs("softhsm2.conf"), []byte(settings), 0o600))
	ts.Setenv("SOFTHSM2_CONF", ts.MkAbs("softhsm2.conf"))
	ts.Setenv("FROM", cmp.Or(os.Getenv("SOFTHSM_LIBRARY"), "/usr/lib/softhsm/libsofthsm2.so"))
}
