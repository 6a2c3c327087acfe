package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/server"
	"github.com/warphsm/warphsm/token"
)

// A store is one tenant's tokens, opened where they are kept and not through a server.
type store struct {
	*token.Local
	stores server.Stores
}

func (s *store) Close() error { return errors.Join(s.Local.Close(), s.stores.Close()) }

// storeFlags lead to the store. Without any, it is the home folder, even if a server there uses etcd.
type storeFlags struct {
	serverFlags
	tenant string
}

func (f *storeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "config", "", "use the tokens of the server whose settings are in `FILE`")
	cmd.Flags().StringSliceVar(&f.etcd, "etcd", nil, "use the tokens in the etcd cluster at these `URLS`")
	cmd.Flags().StringVar(&f.tenant, "tenant", "", "use the tokens of a server's tenant with this `NAME`")
}

func (f *storeFlags) open() (*store, error) {
	tenant := cmp.Or(f.tenant, server.DefaultTenant)
	if err := server.CheckName(tenant); err != nil {
		return nil, usageError{err}
	}
	home, err := loadSettings()
	if err != nil {
		return nil, err
	}
	var settings server.Config
	if f.file != "" || f.etcd != nil {
		settings, err = f.load(home)
	} else if home.Server != "" {
		err = errors.New("a server does not offer this: run it on the server's machine without WARPHSM_SERVER, or name its cluster with --etcd")
	}
	if err != nil {
		return nil, err
	}
	stores, err := server.OpenStores(home.Home, settings.Etcd)
	if err != nil {
		return nil, err
	}
	return &store{token.NewLocal(stores.Backend(tenant), localOptions), stores}, nil
}

// onStore makes run the body of cmd, with the store that its flags lead to.
func onStore(cmd *cobra.Command, run func(cmd *cobra.Command, tokens *store, args []string) error) *cobra.Command {
	var flags storeFlags
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tokens, err := flags.open()
		if err != nil {
			return err
		}
		defer tokens.Close()
		return run(cmd, tokens, args)
	}
	return cmd
}

// onStoredToken is onStore with the token that --token chooses, and nobody logged in.
func onStoredToken(cmd *cobra.Command, run func(cmd *cobra.Command, tokens *store, s *session) error, secrets ...secret) *cobra.Command {
	addTokenFlags(cmd, secrets...)
	return onStore(cmd, func(cmd *cobra.Command, tokens *store, _ []string) error {
		s, err := chooseToken(tokens, tokenName(cmd))
		if err != nil {
			return err
		}
		return run(cmd, tokens, s)
	})
}
