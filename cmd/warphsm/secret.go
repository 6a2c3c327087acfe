package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warphsm/warphsm/internal/textfile"
)

// A secret is a PIN or a password. It comes from a file, the environment or a prompt, in that
// order, and never from an argument, which every user of the machine can read.
type secret struct {
	name, flag, variable string
}

var (
	userPIN  = secret{"user PIN", "pin-file", "WARPHSM_PIN"}
	soPIN    = secret{"SO PIN", "so-pin-file", "WARPHSM_SO_PIN"}
	newPIN   = secret{"new PIN", "new-pin-file", "WARPHSM_NEW_PIN"}
	password = secret{"password", "password-file", "WARPHSM_PASSWORD"}
)

const maxSecretFile = 4 << 10

// addFlag lets cmd take the secret from a file.
func (s secret) addFlag(cmd *cobra.Command) {
	cmd.Flags().String(s.flag, "", fmt.Sprintf("read the %s from `FILE` (default: $%s, or a prompt)", s.name, s.variable))
}

// read returns a secret that already exists. The caller clears it.
func (s secret) read(cmd *cobra.Command) ([]byte, error) {
	value, given, err := s.given(cmd)
	if !given {
		value, err = s.prompt("Enter")
	}
	// An empty PIN would only use up a try. PKCS#12 files often have an empty password.
	if err == nil && len(value) == 0 && s != password {
		return nil, fmt.Errorf("the %s is empty", s.name)
	}
	return value, err
}

// choose is read for a secret that is being set: a prompt asks twice.
func (s secret) choose(cmd *cobra.Command) ([]byte, error) {
	if value, given, err := s.given(cmd); given {
		return value, err
	}
	first, err := s.prompt("Choose")
	if err != nil {
		return nil, err
	}
	second, err := s.prompt("Repeat")
	defer clear(second)
	if err == nil && !bytes.Equal(first, second) {
		err = fmt.Errorf("the two entries of the %s differ", s.name)
	}
	if err != nil {
		clear(first)
		return nil, err
	}
	return first, nil
}

// given returns the secret if a file or the environment holds it.
func (s secret) given(cmd *cobra.Command) (value []byte, given bool, err error) {
	if path, _ := cmd.Flags().GetString(s.flag); path != "" {
		value, err = s.fromFile(cmd, path)
		return value, true, err
	}
	text, given := os.LookupEnv(s.variable)
	return []byte(text), given, nil
}

// fromFile keeps spaces, which a PIN may hold, and drops line endings and blank lines.
func (s secret) fromFile(cmd *cobra.Command, path string) ([]byte, error) {
	saved, err := readFile(cmd, path, maxSecretFile)
	if err != nil {
		return nil, err
	}
	defer clear(saved)
	text, err := io.ReadAll(textfile.Decode(bytes.NewReader(saved)))
	if err != nil {
		return nil, err
	}
	defer clear(text)
	lines := slices.DeleteFunc(bytes.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' }),
		func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
	if len(lines) > 1 {
		return nil, fmt.Errorf("%s has several lines; it must hold the %s alone", path, s.name)
	}
	return slices.Concat(lines...), nil
}

// prompt asks on the controlling terminal, so standard input stays free for data.
func (s secret) prompt(verb string) ([]byte, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("the %s is needed, and there is no terminal to ask on; use --%s or set %s", s.name, s.flag, s.variable)
	}
	defer tty.Close()
	fd := int(tty.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer onInterrupt(func() { _ = term.Restore(fd, state) })()
	fmt.Fprintf(tty, "%s the %s: ", verb, s.name)
	defer fmt.Fprintln(tty)
	return term.ReadPassword(fd)
}

// confirm asks on the terminal before something is destroyed, unless --yes was given.
func confirm(cmd *cobra.Command, format string, args ...any) error {
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	what := fmt.Sprintf(format, args...)
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("this would destroy %s for good; add --yes to go on", what)
	}
	defer tty.Close()
	fmt.Fprintf(tty, "This destroys %s for good. Type yes to go on: ", what)
	var answer string
	if _, _ = fmt.Fscanln(tty, &answer); answer != "yes" {
		return errors.New("nothing was destroyed")
	}
	return nil
}
