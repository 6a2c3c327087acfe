package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

func newToken() *cobra.Command {
	return parent("token", "List, set up and delete tokens", newTokenList(), newTokenPolicy(), newTokenRekey(), newTokenDelete())
}

// tokenRow is a token as the commands report it.
type tokenRow struct {
	Slot     uint64         `json:"slot"`
	Label    string         `json:"label"`
	Serial   string         `json:"serial"`
	Objects  uint64         `json:"objects"`
	State    string         `json:"state"`
	Wrapping token.Wrapping `json:"wrapping,omitempty"`
}

var tokenStates = []struct {
	flag ck.Flags
	text string
}{
	{ck.FlagUserPINLocked, "user PIN locked"},
	{ck.FlagUserPINFinalTry, "one try left for the user PIN"},
}

const stateReady = "ready"

func (s slotInfo) row() tokenRow {
	var states []string
	for _, state := range tokenStates {
		if s.Flags&state.flag != 0 {
			states = append(states, state.text)
		}
	}
	switch {
	case s.err != nil:
		states = []string{s.err.Error()}
	case s.Flags&ck.FlagUserPINInitialized == 0:
		states = append(states, "no user PIN")
	case states == nil:
		states = []string{stateReady}
	}
	return tokenRow{s.slot, s.Label, s.Serial, s.Objects, strings.Join(states, ", "), s.Wrapping}
}

func (s *session) row() tokenRow { return slotInfo{slot: s.slot, Info: s.info}.row() }

func listTokens() ([]tokenRow, error) {
	provider, err := openProvider()
	if err != nil {
		return nil, err
	}
	defer provider.Close()
	used, _, err := listSlots(provider)
	return wire.Map(used, slotInfo.row), err
}

func newTokenList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			rows, err := listTokens()
			if err != nil {
				return err
			}
			return reportTable(cmd, rows, "SLOT\tLABEL\tSERIAL\tOBJECTS\tSTATE", func(r tokenRow) []any {
				return []any{r.Slot, r.Label, r.Serial, r.Objects, r.State}
			})
		},
	}
}

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init LABEL",
		Short: "Make a token, and set its SO PIN and user PIN",
		Long: `Make a token, and set its two PINs. The user PIN opens the keys. The PIN of the
security officer (SO) resets a forgotten or locked user PIN.`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return runInit(cmd, args[0]) },
	}
	soPIN.addFlag(cmd)
	userPIN.addFlag(cmd)
	return cmd
}

func checkTokenLabel(label string) error {
	if label == "" || len(label) > token.MaxLabelLength || label != strings.TrimSpace(label) || label != printable(label) {
		return usagef("a token's label is 1 to %d bytes of text, with no space at either end", token.MaxLabelLength)
	}
	return nil
}

func runInit(cmd *cobra.Command, label string) error {
	if err := checkTokenLabel(label); err != nil {
		return err
	}
	provider, err := openProvider()
	if err != nil {
		return err
	}
	defer provider.Close()
	used, free, err := listSlots(provider)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(used, func(entry slotInfo) bool { return entry.Label == label }) {
		return fmt.Errorf("there is a token %q already; choose another label, or see 'warphsm token delete'", label)
	}
	s, err := openSlot(provider, free)
	if err != nil {
		return err
	}
	if err := s.initialise(cmd, label); err != nil {
		return err
	}
	return report(cmd, s.row(), "Made token %q in slot %d.", label, free)
}

// initialise has both PINs in hand before it changes anything, so a bad one leaves no half token.
func (s *session) initialise(cmd *cobra.Command, label string) error {
	so, err := choosePIN(cmd, soPIN)
	if err != nil {
		return err
	}
	defer clear(so)
	user, err := choosePIN(cmd, userPIN)
	if err != nil {
		return err
	}
	defer clear(user)
	if err := s.Init(so, label); err != nil {
		return err
	}
	if err := s.Login(ck.UserSO, so); err != nil {
		return err
	}
	if err := s.InitPIN(user); err != nil {
		return err
	}
	s.info, err = s.Info()
	return err
}

func choosePIN(cmd *cobra.Command, which secret) ([]byte, error) {
	pin, err := which.choose(cmd)
	if err == nil && (len(pin) < token.MinPINLength || len(pin) > token.MaxPINLength) {
		return nil, fmt.Errorf("the %s must have %d to %d bytes", which.name, token.MinPINLength, token.MaxPINLength)
	}
	return pin, err
}

func newTokenDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete LABEL",
		Short:             "Delete a token and all its keys (needs the SO PIN)",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeTokens,
	}
	soPIN.addFlag(cmd)
	addYesFlag(cmd)
	return onStore(cmd, runTokenDelete)
}

func runTokenDelete(cmd *cobra.Command, tokens *store, args []string) error {
	if args[0] == "" {
		return usagef("the label is empty")
	}
	s, err := chooseToken(tokens, args[0])
	if err != nil {
		return err
	}
	if err := confirm(cmd, "token %q and its %s", s.info.Label, counted(s.info.Objects, "object")); err != nil {
		return err
	}
	pin, err := soPIN.read(cmd)
	if err != nil {
		return err
	}
	defer clear(pin)
	if err := tokens.Remove(s.slot, pin); err != nil {
		return s.explainPIN(ck.UserSO, err)
	}
	return report(cmd, s.row(), "Deleted token %q.", s.info.Label)
}
