package main

import (
	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
)

func newTokenRekey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rekey",
		Short: "Seal a token under a new token key (needs both PINs)",
		Long: `Seal a token under a new token key, so that an old copy and the PINs of its time open
nothing that is stored from now on. Change the PINs first. The keys, their handles and the
audit trail stay, and every program that is logged in must log in again.`,
		Args: arguments(0, 0),
	}
	return onStoredToken(cmd, runTokenRekey, soPIN, userPIN)
}

func runTokenRekey(cmd *cobra.Command, tokens *store, s *session) (err error) {
	var pins [2][]byte
	for i, user := range []ck.User{ck.UserSO, ck.UserCheckPIN} {
		if pins[i], err = pinOf(user).read(cmd); err != nil {
			return err
		}
		defer clear(pins[i])
		if err := s.Login(user, pins[i]); err != nil {
			return s.explainPIN(user, err)
		}
	}
	if err := tokens.Rekey(s.slot, pins[0], pins[1]); err != nil {
		return err
	}
	return report(cmd, s.row(), "Token %q has a new token key. Older backups and copies keep the old one.", s.info.Label)
}
