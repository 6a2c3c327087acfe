package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/server"
	"github.com/warphsm/warphsm/server/certs"
)

func TestDoctorWarnsOfCertificatesThatEnd(t *testing.T) {
	const day = 24 * time.Hour
	for life, verdict := range map[time.Duration]string{40 * day: verdictOK, 20 * day: verdictNote, -time.Minute: verdictProblem} {
		home := t.TempDir()
		authority := checked(certs.OpenAuthority(filepath.Join(home, "authority")))
		checked(authority.IssueServer(filepath.Join(home, "server"), []string{"127.0.0.1"}, life))
		checked(authority.IssueClient(filepath.Join(home, "tls"), "web", life))
		settings := server.Config{Listen: []string{"127.0.0.1:0", "unix:" + filepath.Join(home, "s")}, TLS: filepath.Join(home, "server")}
		s := checked(server.Listen(settings, server.Home(home), slog.New(slog.DiscardHandler)))
		if err := os.WriteFile(filepath.Join(home, server.ConfigFile), []byte(`tls = "server"`), 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- s.Serve(ctx) }()
		for _, row := range []struct{ server, names string }{
			{"", settings.TLS}, {s.Addresses()[0], filepath.Join(home, "tls")}, {s.Addresses()[0], s.Addresses()[0]}, {s.Addresses()[1], s.Addresses()[1]},
		} {
			e := examination{settings: &config.Config{Home: home, Server: row.server}}
			e.checkCertificates()
			if !slices.ContainsFunc(e.findings, func(f finding) bool { return f.Verdict == verdict && strings.Contains(f.Detail, row.names) }) {
				t.Errorf("with %v to go, want %q for %s among %+v", life, verdict, row.names, e.findings)
			}
		}
		if stop(); <-done != nil {
			t.Error("the server has failed")
		}
	}
}
