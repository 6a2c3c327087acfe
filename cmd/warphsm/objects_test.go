package main

import (
	"fmt"
	"io"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
)

func runCommand(b *testing.B, args ...string) {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(io.Discard)
	if err := root.Execute(); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkListOf2000Objects(b *testing.B) {
	b.Setenv("WARPHSM_HOME", b.TempDir())
	b.Setenv("WARPHSM_SERVER", "")
	b.Setenv(userPIN.variable, "user-pin")
	b.Setenv(soPIN.variable, "officer-pin")
	runCommand(b, "init", "demo")
	s := checked(chooseToken(checked(openProvider()), "demo"))
	defer s.Close()
	if err := s.Login(ck.UserNormal, []byte("user-pin")); err != nil {
		b.Fatal(err)
	}
	for i := range 1000 {
		checked(s.generate(keyfile.SM2, 0, func(t ck.Template) ck.Template { return new(keyOptions).apply(fmt.Sprint(i), t) }))
	}
	for b.Loop() {
		runCommand(b, "list")
	}
}
