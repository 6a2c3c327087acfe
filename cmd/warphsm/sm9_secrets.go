package main

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms/sm9"
)

// This file holds SM9's key exchange, and what it shares with encapsulation.

const maxPointFile = 4 << 10

// secretFlags say how long an agreed secret is, and where it goes.
type secretFlags struct {
	length uint32
	output string
}

func (f *secretFlags) add(cmd *cobra.Command) {
	f.output = standardStream
	cmd.Flags().Uint32Var(&f.length, "length", 16, "an SM9 secret's length in `BYTES`")
	addOutputFlag(cmd, &f.output, "write the secret, in hex, to `FILE`")
}

func lengthParam(length uint32) []byte { return binary.LittleEndian.AppendUint32(nil, length) }

func (f *secretFlags) emit(cmd *cobra.Command, secret []byte) error {
	defer clear(secret)
	return emit(cmd, f.output, privateFile, append(hex.AppendEncode(nil, secret), '\n'))
}

// require runs one item of a batch operation, and words its refusal.
func (k *key) require(refusal, operation string, param []byte, in ...[]byte) ([][]byte, error) {
	out, status, err := k.once(operation, param, in...)
	switch {
	case ck.Code(err) == ck.MechanismParamInvalid:
		return nil, usagef("--length is out of range: %w", err)
	case err == nil && status == batch.KeyUnusable:
		return nil, fmt.Errorf("a key of type %s cannot do this", k.kind().Name)
	case err == nil && status != batch.OK:
		return nil, errors.New(refusal)
	}
	return out, err
}

// readPoint reads a point of G1: bare, behind 04, or in the BIT STRING that gmsm writes.
func readPoint(cmd *cobra.Command, path string) ([]byte, error) {
	data, err := readFile(cmd, path, maxPointFile)
	if err != nil {
		return nil, err
	}
	if point := cipherfile.ParsePoint(keyfile.Binary(data)); point != nil {
		return point, nil
	}
	return nil, fmt.Errorf("%s does not hold an SM9 point", path)
}

func newExchange() *cobra.Command {
	cmd := parent("exchange", "Agree on a secret with another identity", newExchangeStart(), newExchangeConfirm(), newExchangeFinish())
	cmd.Long = `Each side runs start, and sends its message to the other. Each may then run confirm,
and send the result. Finish checks the peer's confirmation, if given, and yields the secret.`
	return cmd
}

// exchangeState is what one side keeps between its steps. Version is always 1.
type exchangeState struct {
	Version   int    `json:"version"`
	Peer      string `json:"peer"`
	Initiator bool   `json:"initiator"`
	Ticket    []byte `json:"ticket"`
}

func newExchangeStart() *cobra.Command {
	var peer, role, statePath string
	output := standardStream
	cmd := &cobra.Command{Use: "start KEY", Short: "Make this side's message", Args: arguments(1, 1)}
	requiredIdentity(cmd, &peer, "peer", "the other side's `IDENTITY`")
	requiredFlag(cmd, &statePath, "state", "keep this side's private state in `FILE`")
	addChoice(cmd, &role, "role", "this side", "initiator", "responder")
	_ = cmd.MarkFlagRequired("role")
	addOutputFlag(cmd, &output, "write the message to `FILE`")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, _ []string) error {
		out, err := k.require("the peer's identity is not valid", "sm9-exchange-start", nil, []byte(peer))
		if err != nil {
			return err
		}
		state, _ := json.Marshal(exchangeState{1, peer, role == "initiator", out[1]})
		if err := writeFile(cmd, statePath, privateFile, state); err != nil {
			return err
		}
		return emit(cmd, output, publicFile, der.Uncompressed(out[0]))
	})
}

// exchangeFlags name the inputs of confirm and finish.
type exchangeFlags struct {
	secretFlags
	state, peerMessage, peerConfirmation string
}

func (f *exchangeFlags) addInputs(cmd *cobra.Command) {
	requiredFlag(cmd, &f.state, "state", "the `FILE` that start wrote")
	requiredFlag(cmd, &f.peerMessage, "peer-message", "the `FILE` of the other side's message")
	cmd.Flags().StringVar(&f.peerConfirmation, "peer-confirmation", "", "check the other side's confirmation in `FILE`")
}

func exchangeParam(length uint32, initiator bool) []byte {
	return append(lengthParam(length), map[bool]byte{true: 1, false: 2}[initiator])
}

// agree returns the secret and this side's confirmation.
func (f *exchangeFlags) agree(cmd *cobra.Command, k *key) (secret, confirmation []byte, err error) {
	saved, err := readFile(cmd, f.state, 8*sm9.MaxIdentitySize)
	if err != nil {
		return nil, nil, err
	}
	var state exchangeState
	if err := json.Unmarshal(saved, &state); err != nil || state.Version != 1 {
		return nil, nil, fmt.Errorf("%s is not the state that this version's 'exchange start' writes", f.state)
	}
	message, err := readPoint(cmd, f.peerMessage)
	var theirs []byte
	if err == nil && f.peerConfirmation != "" {
		theirs, err = readFile(cmd, f.peerConfirmation, maxPointFile)
		if theirs = keyfile.Binary(theirs); len(theirs) != sm9.ConfirmationSize {
			err = cmp.Or(err, fmt.Errorf("%s does not hold the %d bytes of a confirmation", f.peerConfirmation, sm9.ConfirmationSize))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	out, err := k.require("the peer's message or confirmation is not valid for this exchange", "sm9-exchange-finish",
		exchangeParam(f.length, state.Initiator), []byte(state.Peer), state.Ticket, message, theirs)
	if err != nil {
		return nil, nil, err
	}
	return out[0], out[1], nil
}

func newExchangeConfirm() *cobra.Command {
	flags := exchangeFlags{secretFlags: secretFlags{length: 16, output: standardStream}}
	cmd := &cobra.Command{Use: "confirm KEY", Short: "Make this side's confirmation", Args: arguments(1, 1)}
	flags.addInputs(cmd)
	addOutputFlag(cmd, &flags.output, "write the confirmation to `FILE`")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, _ []string) error {
		secret, confirmation, err := flags.agree(cmd, k)
		if clear(secret); err != nil {
			return err
		}
		return emit(cmd, flags.output, publicFile, confirmation)
	})
}

func newExchangeFinish() *cobra.Command {
	var flags exchangeFlags
	cmd := &cobra.Command{Use: "finish KEY", Short: "Yield the secret, and remove the state", Args: arguments(1, 1)}
	flags.addInputs(cmd)
	flags.add(cmd)
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, _ []string) error {
		secret, _, err := flags.agree(cmd, k)
		if err != nil {
			return err
		}
		if err := flags.emit(cmd, secret); err != nil {
			return err
		}
		if info, err := os.Lstat(flags.state); err != nil || !info.Mode().IsRegular() {
			return nil // It came through a pipe, and nothing of it is left.
		}
		return os.Remove(flags.state)
	})
}
