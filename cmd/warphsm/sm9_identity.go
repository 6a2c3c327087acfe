package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms/sm9"
)

// checkIdentity refuses what is more likely a second column, or a stray byte, than part of a name.
// It quotes only the start, since the rest of such a line may be a key.
func checkIdentity(identity []byte) error {
	if !sm9.ValidIdentity(identity) {
		return fmt.Errorf("an identity has 1 to %d bytes", sm9.MaxIdentitySize)
	}
	if !slices.ContainsFunc(identity, func(b byte) bool { return b < ' ' || b > '~' }) {
		return nil
	}
	if at := bytes.IndexFunc(identity, isInvisible); at >= 0 {
		return fmt.Errorf("the identity holds a tab, a carriage return or another invisible character behind %.64q", identity[:at])
	}
	return nil
}

func isInvisible(r rune) bool {
	return r < ' ' || r >= 0x7f && (unicode.IsControl(r) || strings.ContainsRune("\u200b\u200e\u200f\u2028\u2029\u2060\ufeff", r))
}

// An identitySource reads an identity from each line. It refuses a file that is plainly something
// else, and an identity that comes twice, since two devices would then have one key.
type identitySource struct {
	*lineSource
	seen *lineSet
	// recipients, if set, takes a second column off each line.
	recipients *recipientSource
}

func (s *identitySource) read(into *items, limit int) error {
	err := s.lineSource.read(into, limit)
	if s.recipients != nil {
		s.recipients.split(into)
	}
	return err
}

func (s *identitySource) check(read *items) error {
	if found := s.seen.add(&read.saved); found.again != 0 {
		// A line that is no identity at all is the better thing to report.
		return cmp.Or(s.decode(read), fmt.Errorf("%s, line %d: this identity is on line %d too", s.name, found.again, found.first))
	}
	return nil
}

func newIdentitySource(in *input) *identitySource {
	table := strings.EqualFold(filepath.Ext(in.name), ".csv")
	lines := newLineSource(in, 0, func(_, line []byte) error {
		switch {
		case bytes.HasPrefix(line, []byte("-----BEGIN ")):
			return errors.New("this is a PEM file, not a list of identities")
		case table && bytes.ContainsAny(line, `,;"`):
			return errors.New("this is a table; save only the identities, with no header or quotes, in a .txt file")
		}
		return checkIdentity(line)
	})
	return &identitySource{lineSource: lines, seen: newLineSet()}
}

// An identityFlag checks its value, which a script may have read from a file with CRLF.
type identityFlag struct{ value *string }

func (f identityFlag) String() string { return *f.value }
func (f identityFlag) Type() string   { return "IDENTITY" }

func (f identityFlag) Set(identity string) error {
	*f.value = identity
	return checkIdentity([]byte(identity))
}

func requiredIdentity(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().Var(identityFlag{value}, name, usage)
	_ = cmd.MarkFlagRequired(name)
}

// tryUserKey checks a user key against its identity and master public key, which the token takes on
// trust.
func (s *session) tryUserKey(template ck.Template, create maker) error {
	return s.try(create, template, func(user *key) error {
		works, err := user.suitsItsMaster()
		if err == nil && !works {
			err = fmt.Errorf("this is not the key of %q under that master public key (a key for key exchange needs --type)", user.Bytes(ck.SM9ID))
		}
		return err
	})
}

func (k *key) suitsItsMaster() (bool, error) {
	identity := k.Bytes(ck.SM9ID)
	if k.kind() != keyfile.SM9SignUser {
		return k.agreesWithItself(identity)
	}
	master, err := k.publicHalf()
	if err != nil {
		return false, err
	}
	signature, err := k.sign(ck.Call{Mechanism: ck.SM9Sign}, bytes.NewReader(nil))
	if err != nil {
		return false, err
	}
	return master.verify(ck.Call{Mechanism: ck.SM9Sign, Param: identity}, bytes.NewReader(nil), signature)
}

// agreesWithItself plays both sides of a key exchange, which a key of either hid can do.
func (k *key) agreesWithItself(identity []byte) (bool, error) {
	const message, ticket, refusal = 0, 1, "the key cannot serve its identity"
	var sides, agreed [2][][]byte
	var err error
	for i := range sides {
		if sides[i], err = k.require(refusal, "sm9-exchange-start", nil, identity); err != nil {
			return false, err
		}
	}
	for i := range sides {
		agreed[i], err = k.require(refusal, "sm9-exchange-finish", exchangeParam(16, i == 0), identity, sides[i][ticket], sides[1-i][message], nil)
		if err != nil {
			return false, err
		}
	}
	return bytes.Equal(agreed[0][0], agreed[1][0]), nil
}
