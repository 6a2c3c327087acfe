package main

import (
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
)

var keyPassword = secret{"key's password", "key-password-file", "WARPHSM_KEY_PASSWORD"}

// addKeyPasswordFlag hides the flag, since few keys have a password. The message that asks for one names it.
func addKeyPasswordFlag(cmd *cobra.Command) {
	keyPassword.addFlag(cmd)
	_ = cmd.Flags().MarkHidden(keyPassword.flag)
}

func (s *session) givePassword(key object, password []byte) error {
	return s.SetAttributes(writable, key.handle, ck.Template{ck.Unlock.Bytes(password)})
}

func (s *session) hasPassword(key object) bool {
	return ck.Code(s.givePassword(key, nil)) == ck.PINLenRange
}

// unlock asks once for the password of those keys that have one.
func (s *session) unlock(cmd *cobra.Command, keys ...object) error {
	read := sync.OnceValues(func() ([]byte, error) { return keyPassword.read(cmd) })
	for _, key := range keys {
		if !s.hasPassword(key) {
			continue
		}
		password, err := read()
		if err != nil {
			return err
		}
		defer clear(password)
		if err := s.givePassword(key, password); ck.Code(err) == ck.PINIncorrect {
			return fmt.Errorf("the password of key %q is wrong", key.label())
		} else if err != nil {
			return err
		}
	}
	return nil
}
