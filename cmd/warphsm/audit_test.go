package main

import (
	"bytes"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warphsm/warphsm/keystore"
)

// The script command "edit-store OLD NEW" rewrites the last entry of slot 0 that holds OLD. Unlike
// sed, it leaves the store's checksums right.
func init() {
	scriptCommands["edit-store"] = func(ts *testscript.TestScript, _ bool, args []string) {
		file := checked(keystore.Folder(ts.MkAbs("home/tokens")).Open(0))
		defer file.Close()
		ts.Check(file.Update(func(tx keystore.Tx) error {
			var key, edited []byte
			ts.Check(tx.Scan(nil, func(k, value []byte) error {
				if bytes.Contains(value, []byte(args[0])) {
					key, edited = bytes.Clone(k), bytes.ReplaceAll(value, []byte(args[0]), []byte(args[1]))
				}
				return nil
			}))
			return tx.Put(key, edited)
		}))
	}
}
