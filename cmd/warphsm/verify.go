package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/emmansun/gmsm/sm3"
	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/internal/sigfile"
	sm2 "github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

const (
	maxSignatureFile = 16 << 10
	// maxReplay is how much of a pipe is kept, so that a failure can be looked into.
	maxReplay = 16 << 20
)

var errInvalid = errors.New("not valid for this data and this key")

func newVerify() *cobra.Command {
	var flags signatureFlags
	cmd := &cobra.Command{
		Use:   "verify KEY FILE...",
		Short: "Verify the signatures of files, or of each item of a list",
		Long: `Verify each FILE against FILE.sig. A signature that fails only through its SM2
signer ID or its encoding still fails, and the message names that cause.` + listHelp,
		Args: arguments(2, anyNumber),
	}
	flags.add(cmd)
	flags.signature.flag = "signature"
	cmd.Flags().StringVarP(&flags.signature.path, "signature", "s", "", "read the signature from `FILE` (default: FILE.sig)")
	addSignerIDFlag(cmd, ", or the SM9 signer's identity")
	return withPublicKey(cmd, (*session).publicKey, func(cmd *cobra.Command, k *key, paths []string) error {
		scheme, call, err := signatureCall(cmd, k)
		if err != nil {
			return err
		}
		return flags.verify(cmd, k, scheme, call, paths)
	})
}

func (f *signatureFlags) verify(cmd *cobra.Command, k *key, scheme *sigfile.Scheme, call ck.Call, paths []string) error {
	if paths[0] == standardStream && cmp.Or(f.signature.path, standardStream) == standardStream {
		return usagef("the data come from standard input, so name the %s's file with --%s", scheme.Noun(), f.signature.flag)
	}
	if f.each != "" {
		return f.runList(cmd, k, scheme, call, paths, (*signatureList).verify)
	}
	v := verifier{k, scheme, call, cmp.Or(f.format, "der")}
	return eachFile(cmd, "verifying", paths, &f.signature, func(in *input, signaturePath string, result *fileResult) error {
		result.Valid = new(false)
		saved, err := readFile(cmd, signaturePath, maxSignatureFile)
		if err == nil {
			err = v.check(replayable(in), saved)
		} else if errors.Is(err, fs.ErrNotExist) && f.signature.path == "" {
			err = fmt.Errorf("there is no %s; a %s in another file goes behind --%s", printable(signaturePath), scheme.Noun(), f.signature.flag)
		}
		if *result.Valid = err == nil; errors.Is(err, errInvalid) {
			err = fmt.Errorf("the %s is %w", scheme.Noun(), err)
		}
		return err
	})
}

// A message can be read more than once. It calls use with its bytes, or fails if they are gone.
type message func(use func(io.Reader) error) error

func inMemory(data []byte) message {
	return func(use func(io.Reader) error) error { return use(bytes.NewReader(data)) }
}

func replayable(in *input) message {
	var kept bytes.Buffer
	first := true
	return func(use func(io.Reader) error) error {
		defer func() { first = false }()
		switch {
		case first && in.size >= 0:
			return use(in)
		case first:
			if _, err := kept.ReadFrom(io.LimitReader(in, maxReplay+1)); err != nil {
				return err
			}
			return use(io.MultiReader(bytes.NewReader(kept.Bytes()), in))
		case in.size < 0 && kept.Len() > maxReplay:
			return errInvalid
		case in.size < 0:
			return use(bytes.NewReader(kept.Bytes()))
		}
		again, err := os.Open(in.name)
		if err != nil {
			return err
		}
		defer again.Close()
		return use(again)
	}
}

type verifier struct {
	key    *key
	scheme *sigfile.Scheme
	call   ck.Call
	format string
}

// check returns nil for a valid signature, and otherwise the likeliest cause.
func (v verifier) check(m message, saved []byte) error {
	raw := sigfile.FormatNamed(v.format).Parse(&v.scheme.Layout, saved)
	if raw != nil {
		if valid, err := v.try(m, v.call, raw); valid || err != nil {
			return err
		}
	}
	causes, err := v.diagnose(m, saved)
	switch {
	case err != nil:
		return err
	case causes != nil:
		return fmt.Errorf("the %s is not valid as given, but it matches the data and the key: %s", v.scheme.Noun(), strings.Join(causes, ", and "))
	case raw == nil:
		return fmt.Errorf("%w; its %d bytes are not a %s in the format %s", errInvalid, len(saved), v.scheme.Noun(), v.format)
	}
	return errInvalid
}

func (v verifier) try(m message, call ck.Call, raw []byte) (valid bool, err error) {
	err = m(func(data io.Reader) (err error) {
		if call.Mechanism != v.call.Mechanism { // The guess that Z was left out.
			digest := sm3.New()
			if _, err := io.Copy(digest, data); err != nil {
				return err
			}
			data = bytes.NewReader(digest.Sum(nil))
		}
		valid, err = v.key.verify(call, data, raw)
		return err
	})
	return valid, err
}

// A guess is another way to read a signature, and the words for it. The given way has none.
type guess[T any] struct {
	value T
	cause []string
}

// diagnose returns what must change for the signature to verify, or nil if nothing known would do.
func (v verifier) diagnose(m message, saved []byte) ([]string, error) {
	for _, encoding := range v.encodings(saved) {
		for _, signer := range v.signers() {
			causes := slices.Concat(encoding.cause, signer.cause)
			if causes == nil {
				continue
			}
			if valid, err := v.try(m, signer.value, encoding.value); valid || err != nil {
				return causes, err
			}
		}
	}
	return nil, nil
}

func (v verifier) encodings(saved []byte) (guesses []guess[[]byte]) {
	layout := &v.scheme.Layout
	for _, name := range sigfile.Formats {
		format := sigfile.FormatNamed(name)
		g := guess[[]byte]{value: format.Parse(layout, saved)}
		if name != v.format {
			g.cause = []string{fmt.Sprintf("its encoding is %s, not %s (use --format %[1]s)", name, v.format)}
		}
		if loose := make([]byte, layout.Size); g.value == nil && format.DER && v.key.kind().Curve != nil && der.ParseLoosePair(loose, format.UnwrapText(saved)) {
			g = guess[[]byte]{loose, []string{"its DER encoding is malformed (a leading zero too many or too few, or bytes behind its end)"}}
		}
		if g.value != nil && (!layout.Verbatim() || format.DER == sigfile.FormatNamed(v.format).DER) {
			guesses = append(guesses, g)
		}
	}
	return guesses
}

// commonSignerIDs are the SM2 IDs that programs use when nobody tells them one.
var commonSignerIDs = []struct{ id, who string }{
	{sm2.DefaultID, "the default of GB/T 35276"},
	{"", "the default of OpenSSL 3"},
	{"TLSv1.3+GM+Cipher+Suite", "as in TLS 1.3"},
}

func (v verifier) signers() []guess[ck.Call] {
	guesses := []guess[ck.Call]{{value: v.call}}
	if v.call.Mechanism != ck.SM2SM3 {
		return guesses
	}
	given := sm2.DefaultID
	if v.call.Param != nil {
		given = string(v.call.Param)
	}
	for _, common := range commonSignerIDs {
		if common.id != given {
			guesses = append(guesses, guess[ck.Call]{
				ck.Call{Mechanism: ck.SM2SM3, Param: append([]byte{}, common.id...)},
				[]string{fmt.Sprintf("its signer ID is %q, %s, not %q (use --id '%[1]s')", common.id, common.who, given)},
			})
		}
	}
	return append(guesses, guess[ck.Call]{ck.Call{Mechanism: ck.SM2}, []string{"it was made with no signer ID, over SM3(M) where GB/T 32918 wants SM3(Z || M)"}})
}
