package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server"
	"github.com/warphsm/warphsm/token"
)

// The places where a token can be.
const (
	inFiles = "files"
	inEtcd  = "etcd"
)

type moveFlags struct {
	serverFlags
	to, tenant string
	keep       bool
}

func newMove() *cobra.Command {
	var flags moveFlags
	command := &cobra.Command{
		Use:   "move TOKEN --to etcd|files",
		Short: "Move a token between the home folder and etcd",
		Long: `Move a token between the home folder and etcd.

TOKEN is a label, a serial number or a slot. Its records stay sealed, so no PIN is needed. The
original is removed only once the copy has been read back and found equal. If a move is
interrupted, the same command finishes it.`,
		Example: `  warphsm move web --to etcd --etcd http://127.0.0.1:2379
  warphsm move web --to files --tenant shop --config /etc/warphsm/server.toml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return move(cmd, args[0], &flags) },
	}
	flags.addStore(command)
	command.Flags().StringVar(&flags.to, "to", "", "`place` to move the token to: etcd or files")
	command.Flags().StringVar(&flags.tenant, "tenant", server.DefaultTenant, "`name` of the tenant whose token it is")
	command.Flags().BoolVar(&flags.keep, "keep", false, "leave the original in place")
	return command
}

func move(cmd *cobra.Command, name string, flags *moveFlags) error {
	if flags.to != inFiles && flags.to != inEtcd {
		return usagef("--to must be %s or %s", inEtcd, inFiles)
	}
	if err := server.CheckName(flags.tenant); err != nil {
		return usageError{err}
	}
	home, err := config.Load()
	if err != nil {
		return err
	}
	settings, err := flags.load(home)
	if err != nil {
		return err
	}
	if len(settings.Etcd.Endpoints) == 0 {
		return usagef("name the cluster with --etcd, or under [etcd] in the server's settings")
	}
	cluster, err := server.OpenStores(home.Home, settings.Etcd)
	if err != nil {
		return err
	}
	defer cluster.Close()
	from, to := server.Home(home.Home).Backend(flags.tenant), cluster.Backend(flags.tenant)
	if flags.to == inFiles {
		from, to = to, from
	}
	return moveBetween(cmd, name, from, to, flags)
}

func moveBetween(cmd *cobra.Command, name string, from, to keystore.Backend, flags *moveFlags) error {
	here, err := tokensIn(from)
	if err != nil {
		return err
	}
	chosen, err := chooseSlot(here, name)
	if err = errors.Join(err, chosen.err); err != nil {
		return err
	}
	there, err := tokensIn(to)
	if err != nil {
		return err
	}
	slot, err := moveOrFinish(from, chosen, to, there, flags)
	if err != nil {
		return err
	}
	moved := map[string]any{"label": chosen.Label, "place": flags.to, "slot": slot}
	return report(cmd, moved, "token %q is now in %s, slot %d", chosen.Label, flags.to, slot)
}

func moveOrFinish(from keystore.Backend, chosen slotInfo, to keystore.Backend, there []slotInfo, flags *moveFlags) (uint64, error) {
	for _, other := range there {
		if other.Serial != chosen.Serial {
			continue
		}
		if !flags.keep { // an earlier move may have stopped halfway
			if err := keystore.Retire(from, chosen.slot, to, other.slot); !errors.Is(err, keystore.ErrDiffers) {
				return other.slot, err
			}
		}
		return 0, errors.New("a copy of the token is in " + flags.to + " already: " + other.String())
	}
	target := token.NewLocal(to, token.Options{})
	defer target.Close()
	if err := target.CheckLabel(math.MaxUint64, chosen.Label); err != nil {
		return 0, fmt.Errorf("in %s, %w", flags.to, err)
	}
	return keystore.Move(from, chosen.slot, to, flags.keep)
}

func tokensIn(backend keystore.Backend) ([]slotInfo, error) {
	provider := token.NewLocal(backend, token.Options{})
	defer provider.Close()
	used, _, err := listSlots(provider)
	return used, err
}
