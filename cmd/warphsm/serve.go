package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/server"
)

func newServe() *cobra.Command {
	var flags serverFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Offer the tokens to clients that set WARPHSM_SERVER",
		Long: `Offer the tokens to clients that set WARPHSM_SERVER.

A Unix socket admits only this user, and a TCP address only clients with a certificate from
"warphsm certs", unless the settings file lists tenants. SIGHUP reloads that file. SIGTERM or an
interrupt lets running requests finish, and then stops the server.`,
		Example: `  warphsm serve --listen unix:/run/warphsm/socket
  warphsm serve --listen :7443 --tls pki/server --metrics 127.0.0.1:9443`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, &flags) },
	}
	flags.addStore(command)
	command.Flags().StringSliceVar(&flags.listen, "listen", nil, "`address` to serve on, unix:PATH or HOST:PORT; may be repeated")
	command.Flags().StringVar(&flags.tls, "tls", "", "`folder` of the server's certificate")
	command.Flags().StringVar(&flags.metrics, "metrics", "", "`HOST:PORT` for the pages /metrics, /healthz and /readyz")
	command.Flags().BoolVar(&flags.verbose, "verbose", false, "log successful logins too")
	command.Flags().BoolVar(&flags.check, "check", false, "only say what is wrong with the settings, if anything")
	return command
}

// serverFlags are the settings that the command line can override.
type serverFlags struct {
	file, tls, metrics string
	listen, etcd       []string
	verbose, check     bool
}

func (f *serverFlags) addStore(command *cobra.Command) {
	command.Flags().StringVar(&f.file, "config", "", "the server's settings `file` (default $WARPHSM_HOME/"+server.ConfigFile+", if there is one)")
	command.Flags().StringSliceVar(&f.etcd, "etcd", nil, "`URL`s of the etcd cluster that holds the tokens")
}

func (f *serverFlags) load(home *config.Config) (settings server.Config, err error) {
	path := cmp.Or(f.file, home.Path(server.ConfigFile))
	if err := config.ReadFile(path, &settings); err == nil {
		f.file = path // without it, a reload would let in those whom it has revoked
	} else if f.file != "" || !errors.Is(err, fs.ErrNotExist) {
		return settings, err
	}
	for _, folder := range []*string{&settings.TLS, &settings.Etcd.TLS} {
		if *folder != "" && !filepath.IsAbs(*folder) {
			*folder = filepath.Join(filepath.Dir(path), *folder)
		}
	}
	settings.Profiles = func() (map[string]string, error) {
		now, err := config.LoadFrom(home.Home)
		if err != nil {
			return nil, err
		}
		return now.Profiles, nil
	}
	settings.TLS, settings.Metrics = cmp.Or(f.tls, settings.TLS), cmp.Or(f.metrics, settings.Metrics)
	if f.listen != nil {
		settings.Listen = f.listen
	}
	if f.etcd != nil {
		settings.Etcd.Endpoints = f.etcd
	}
	return settings, nil
}

func serve(cmd *cobra.Command, flags *serverFlags) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	// Otherwise any process of the same user could attach to this one, or read its keys from /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("making the server undumpable: %w", err)
	}
	home, err := config.Load()
	if err != nil {
		return err
	}
	settings, err := flags.load(home)
	if err != nil {
		return err
	}
	if flags.check {
		return settings.Check()
	}
	log := newServerLog(cmd, flags.verbose)
	logging.Use(log)
	stores, err := server.OpenStores(home.Home, settings.Etcd)
	if err != nil {
		return err
	}
	defer stores.Close()
	catalog.Configure(home)
	defer catalog.Close()
	s, err := server.Listen(settings, stores, log)
	if err != nil {
		return err
	}
	notify(log, daemon.SdNotifyReady)
	var notifier sync.WaitGroup
	defer notifier.Wait() // or the process could end before systemd has heard
	defer stop()
	notifier.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-hangUps:
				reload(s, log, func() (server.Config, error) { return flags.load(home) })
			case <-ctx.Done():
			}
		}
		notify(log, daemon.SdNotifyStopping)
	})
	return s.Serve(ctx)
}

// reload speaks as sd_notify(3) asks of both Type=notify and Type=notify-reload.
func reload(s *server.Server, log *slog.Logger, load func() (server.Config, error)) {
	notify(log, daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec())
	var outcome string
	if needRestart, err := s.Reload(load); err != nil {
		outcome = "Serving with the old settings: " + printable(err.Error())
	} else if needRestart != nil {
		outcome = "These settings wait for a restart: " + strings.Join(needRestart, ", ")
	}
	notify(log, daemon.SdNotifyReady, "STATUS="+outcome)
}

func notify(log *slog.Logger, states ...string) {
	if _, err := daemon.SdNotify(false, strings.Join(states, "\n")); err != nil {
		log.Warn("cannot notify systemd", "state", states[0], "error", err)
	}
}

func newServerLog(cmd *cobra.Command, verbose bool) *slog.Logger {
	options := &slog.HandlerOptions{}
	if verbose {
		options.Level = slog.LevelDebug
	}
	if wantsJSON(cmd) {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}
