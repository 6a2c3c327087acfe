package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/remote"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// writable is the PKCS#11 session in whose name the command makes its changes.
var writable = token.Session{ID: 1, ReadWrite: true}

// A session is the command's view of one token.
type session struct {
	token.Token
	provider token.Provider
	slot     uint64
	info     token.Info
}

// loadSettings reads the settings, and applies them to the log and the GPU.
func loadSettings() (*config.Config, error) { return applied(config.Load()) }

// loadClientSettings is loadSettings for a command that needs no home if its tokens are remote.
func loadClientSettings() (*config.Config, error) { return applied(config.LoadClient()) }

func applied(settings *config.Config, err error) (*config.Config, error) {
	if err != nil {
		return nil, err
	}
	catalog.Configure(settings)
	return settings, logging.Start(settings)
}

// localOptions are the defaults, except in tests, which hash PINs cheaply.
var localOptions token.Options

// openProvider opens the tokens that the library would: local ones, or those of WARPHSM_SERVER.
func openProvider() (token.Provider, error) {
	settings, err := loadClientSettings()
	if err != nil {
		return nil, err
	}
	if settings.Server != "" {
		return remote.Open(settings)
	}
	return token.NewLocal(token.Folder(settings), localOptions), nil
}

// A slotInfo describes the token in a slot, or says why it cannot be read.
type slotInfo struct {
	slot uint64
	token.Info
	err error
}

// listSlots returns the slots that hold a token, and the free slot behind them.
func listSlots(provider token.Provider) (used []slotInfo, free uint64, err error) {
	slots, err := provider.Slots()
	if err != nil {
		return nil, 0, err
	}
	for _, slot := range slots {
		entry := slotInfo{slot: slot}
		var view token.Token
		if view, entry.err = provider.Open(slot); entry.err == nil {
			entry.Info, entry.err = view.Info()
			_ = view.Close()
		}
		if entry.err == nil && entry.Flags&ck.FlagTokenInitialized == 0 {
			free = slot
		} else {
			used = append(used, entry)
		}
	}
	return used, free, nil
}

// addTokenFlags lets cmd choose a token, and take the secrets that it needs from files.
func addTokenFlags(cmd *cobra.Command, secrets ...secret) {
	cmd.Flags().StringP("token", "t", "", "the token's `LABEL`, serial number or slot (default: $WARPHSM_TOKEN, or the only token)")
	_ = cmd.RegisterFlagCompletionFunc("token", completeTokens)
	for _, s := range secrets {
		if s.addFlag(cmd); s == userPIN {
			addKeyPasswordFlag(cmd)
		}
	}
}

// tokenName returns what --token or the environment chooses.
func tokenName(cmd *cobra.Command) string {
	name, _ := cmd.Flags().GetString("token")
	return cmp.Or(name, os.Getenv("WARPHSM_TOKEN"))
}

// openToken opens the token that --token chooses. The caller closes it.
func openToken(cmd *cobra.Command) (*session, error) {
	provider, err := openProvider()
	if err != nil {
		return nil, err
	}
	s, err := chooseToken(provider, tokenName(cmd))
	if err != nil {
		return nil, errors.Join(err, provider.Close())
	}
	return s, nil
}

func chooseToken(provider token.Provider, name string) (*session, error) {
	used, _, err := listSlots(provider)
	if err != nil {
		return nil, err
	}
	chosen, err := chooseSlot(used, name)
	if err = cmp.Or(err, chosen.err); err != nil {
		return nil, err
	}
	return openSlot(provider, chosen.slot)
}

func openSlot(provider token.Provider, slot uint64) (*session, error) {
	view, err := provider.Open(slot)
	if err != nil {
		return nil, err
	}
	info, err := view.Info()
	return &session{view, provider, slot, info}, err
}

// chooseSlot lets a label win over a serial number or a slot that is spelt the same.
func chooseSlot(used []slotInfo, name string) (slotInfo, error) {
	var byLabel, byNumber []slotInfo
	known := wire.Map(used, slotInfo.String)
	for _, entry := range used {
		if name == "" || name == entry.Label {
			byLabel = append(byLabel, entry)
		} else if strings.EqualFold(name, entry.Serial) || name == strconv.FormatUint(entry.slot, 10) {
			byNumber = append(byNumber, entry)
		}
	}
	matches := byLabel
	if len(matches) == 0 {
		matches = byNumber
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(used) == 0:
		return slotInfo{}, errors.New("there is no token yet; make one with 'warphsm init LABEL'")
	case len(matches) == 0:
		return slotInfo{}, fmt.Errorf("there is no token %q; the tokens are %s", name, strings.Join(known, ", "))
	}
	return slotInfo{}, fmt.Errorf("choose one token with --token; the tokens are %s", strings.Join(known, ", "))
}

func (s slotInfo) String() string {
	if s.err != nil {
		return fmt.Sprintf("one in slot %d that cannot be read", s.slot)
	}
	return fmt.Sprintf("%q (slot %d)", s.Label, s.slot)
}

// Close wipes the token's keys from memory.
func (s *session) Close() error { return s.provider.Close() }

// logIn asks for the PIN of the user or of the SO, unless someone is logged in already.
func (s *session) logIn(cmd *cobra.Command, user ck.User) error {
	if _, loggedIn := s.User(); loggedIn {
		return nil
	}
	pin, err := pinOf(user).read(cmd)
	if err != nil {
		return err
	}
	defer clear(pin)
	refusal := s.Login(user, pin)
	if ck.Code(refusal) == ck.PINIncorrect && len(bytes.TrimSpace(pin)) < len(pin) {
		return fmt.Errorf("%w; it was given with white space at one end", s.explainPIN(user, refusal))
	}
	return s.explainPIN(user, refusal)
}

func pinOf(user ck.User) secret {
	if user == ck.UserSO {
		return soPIN
	}
	return userPIN
}

// explainPIN says what a refused PIN means, and what to do about it.
func (s *session) explainPIN(user ck.User, err error) error {
	subject := fmt.Sprintf("the %s of token %q", pinOf(user).name, s.info.Label)
	const remedy = "the SO can set a new one with 'warphsm pin reset'"
	switch code := ck.Code(err); code {
	case ck.PINIncorrect, ck.PINLocked:
		var info token.Info
		if user != ck.UserSO { // the SO's PIN is never locked
			info, _ = s.Info()
		}
		if code == ck.PINLocked || info.Flags&ck.FlagUserPINLocked != 0 {
			return fmt.Errorf("%s is locked after too many wrong tries; %s", subject, remedy)
		} else if info.Flags&ck.FlagUserPINFinalTry != 0 {
			return fmt.Errorf("%s is wrong, and one more wrong try locks it", subject)
		}
		return fmt.Errorf("%s is wrong", subject)
	case ck.UserPINNotInitialized:
		return fmt.Errorf("%s is not set; %s", subject, remedy)
	}
	return err
}

// A sessionFunc is the body of a command that works on a token.
type sessionFunc func(cmd *cobra.Command, s *session, args []string) error

// onToken makes run the body of cmd, with the token that --token chooses and nobody logged in.
func onToken(cmd *cobra.Command, run sessionFunc, secrets ...secret) *cobra.Command {
	addTokenFlags(cmd, secrets...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := openToken(cmd)
		if err != nil {
			return err
		}
		// Closing logs the uses of keys, which an interrupt must not lose.
		defer onInterrupt(func() { _ = s.Close() })()
		defer s.Close()
		return run(cmd, s, args)
	}
	return cmd
}

// loggedIn is onToken with the user or the SO logged in.
func loggedIn(cmd *cobra.Command, user ck.User, run sessionFunc, secrets ...secret) *cobra.Command {
	return onToken(cmd, func(cmd *cobra.Command, s *session, args []string) error {
		if err := s.logIn(cmd, user); err != nil {
			return err
		}
		return run(cmd, s, args)
	}, append(secrets, pinOf(user))...)
}
