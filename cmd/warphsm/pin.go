package main

import (
	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
)

func newPINCommand() *cobra.Command {
	return parent("pin", "Change or reset a PIN", newPINChange(), newPINReset())
}

func newPINChange() *cobra.Command {
	var officer bool
	cmd := &cobra.Command{Use: "change", Short: "Change the user PIN, or the SO PIN", Args: arguments(0, 0)}
	cmd.Flags().BoolVar(&officer, "so", false, "change the SO PIN")
	return onToken(cmd, func(cmd *cobra.Command, s *session, _ []string) error {
		user := role(officer)
		old, err := pinOf(user).read(cmd)
		if err != nil {
			return err
		}
		defer clear(old)
		if err := s.Login(user, old); err != nil {
			return s.explainPIN(user, err)
		}
		return s.replacePIN(cmd, user, func(pin []byte) error { return s.SetPIN(old, pin) })
	}, userPIN, soPIN, newPIN)
}

func newPINReset() *cobra.Command {
	cmd := &cobra.Command{Use: "reset", Short: "Set and unlock the user PIN, keeping the keys (needs the SO PIN)", Args: arguments(0, 0)}
	return loggedIn(cmd, ck.UserSO, func(cmd *cobra.Command, s *session, _ []string) error {
		return s.replacePIN(cmd, ck.UserNormal, s.InitPIN)
	}, newPIN)
}

func (s *session) replacePIN(cmd *cobra.Command, user ck.User, set func(pin []byte) error) error {
	pin, err := choosePIN(cmd, newPIN)
	if err != nil {
		return err
	}
	defer clear(pin)
	if err := set(pin); err != nil {
		return err
	}
	if info, err := s.Info(); err == nil { // the PIN is set, whatever becomes of this
		s.info = info
	}
	return report(cmd, s.row(), "Set the %s of token %q.", pinOf(user).name, s.info.Label)
}
